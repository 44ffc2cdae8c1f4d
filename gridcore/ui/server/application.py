"""The routes, middleware and lifespan handler that `app.py` passes to `st.App`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files

import streamlit as st
from starlette.convertors import StringConvertor, register_url_convertor
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import BaseRoute, Route
from streamlit import net_util

from gridcore.ui.components import player
from gridcore.ui.server import warmup
from gridcore.ui.server.middleware import HostCheckMiddleware, VisitorCookieMiddleware
from gridcore.ui.server.navigation import ASSETS_DIRECTORY
from gridcore.ui.storage import file_store, visitor

CLEANUP_INTERVAL_SECONDS = 600


class _PageConvertor(StringConvertor):
    """Matches one path segment that is not a file name, or `index.html`."""

    regex = r"[^./]*|index\.html"


def build_routes() -> list[BaseRoute]:
    base_path = f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
    # The route also matches unknown page names, for which Streamlit shows the home page.
    register_url_convertor("page", _PageConvertor())
    return [Route(f"{base_path}/{{name:page}}", _serve_index_page), *player.build_routes()]


async def _serve_index_page(_: Request) -> HTMLResponse:
    """Serve Streamlit's `index.html` with `head.html`, which must run before Streamlit's scripts, inserted."""
    html = (files("streamlit") / "static/index.html").read_text(encoding="utf-8")
    head = (ASSETS_DIRECTORY / "head.html").read_text(encoding="utf-8") + player.build_preload_links()
    html = html.replace("</head>", f"{head}</head>").replace(">Streamlit<", ">Gridcore<")
    return HTMLResponse(html, headers={"cache-control": "no-cache"})


def build_middleware() -> list[Middleware]:
    return [Middleware(HostCheckMiddleware), Middleware(VisitorCookieMiddleware)]


@asynccontextmanager
async def manage_lifespan(_: st.App) -> AsyncIterator[None]:
    """Start the warm-up and the periodic cleanup, and print the server's address."""
    # For a connection with an unknown origin, Streamlit queries an external service for this machine's IP address,
    # to compare the two. It has no option that disables the query.
    vars(net_util).update(get_external_ip=lambda: None, get_internal_ip=lambda: None)
    warmup.start_loading()
    cleanup_task = asyncio.create_task(_run_cleanup_loop())
    host = st.get_option("server.address") or "0.0.0.0"
    address = f"[{host}]" if ":" in host else host
    mode = "a shared server" if visitor.is_shared() else "for this machine only"
    print(f"Gridcore is at http://{address}:{st.get_option('server.port')} ({mode}).", flush=True)
    yield
    cleanup_task.cancel()


async def _run_cleanup_loop() -> None:
    while True:
        await asyncio.to_thread(file_store.delete_expired_files)
        await asyncio.sleep(CLEANUP_INTERVAL_SECONDS)
