FROM python:3.14-slim

ENV PYTHONUNBUFFERED=1 GRIDCORE_HOME=/data NUMBA_CACHE_DIR=/home/gridcore/numba PORT=8501
RUN useradd --create-home --uid 10001 gridcore && install -d -o gridcore /data

WORKDIR /src
COPY requirements.txt ./
RUN pip install --no-cache-dir --only-binary :all: -r requirements.txt
COPY pyproject.toml README.md LICENSE app.py ./
COPY .streamlit/config.toml .streamlit/
COPY gridcore gridcore
COPY pages pages
COPY replays replays
RUN pip install --no-cache-dir --no-deps .

USER gridcore
WORKDIR /home/gridcore
# Compile the kernels now, so that the first visitor does not wait for them.
RUN gridcore run storm-0 --policy planner && gridcore screen --depth 2

VOLUME /data
EXPOSE 8501
HEALTHCHECK --interval=30s --timeout=5s --start-period=60s \
  CMD python -c "import urllib.request as web; web.urlopen('http://127.0.0.1:$PORT/_stcore/health')"
CMD ["sh", "-c", "exec gridcore dashboard --host 0.0.0.0 --port $PORT"]
