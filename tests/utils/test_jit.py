"""The kernel disk cache, tested in subprocesses that import a three-module package."""

import os
import subprocess
import sys

import pytest

INNER_SOURCE = """
from gridcore._utils.jit import compile_inline

@compile_inline
def get_base():
    return {base}
"""
OUTER_SOURCE = """
from gridcore._utils.jit import compile_kernel
from sample.inner import get_base
from sample.numbers import STEP

@compile_kernel
def compute_total():
    return get_base() + STEP
"""
MAIN_SCRIPT = "from sample.outer import compute_total; print(compute_total(), len(compute_total.stats.cache_hits))"


@pytest.fixture
def run_kernel(tmp_path):
    (tmp_path / "sample").mkdir()

    def run_in_subprocess(base=1, step=10):
        """Return the kernel's result and its cache hit count."""
        sources = {"inner": INNER_SOURCE.format(base=base), "outer": OUTER_SOURCE, "numbers": f"STEP = {step}"}
        for name, source in sources.items():
            (tmp_path / f"sample/{name}.py").write_text(source)
        home = str(tmp_path / "user")
        env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        env |= {"HOME": home, "XDG_CACHE_HOME": home, "PYTHONDONTWRITEBYTECODE": "1"}
        output = subprocess.check_output([sys.executable, "-c", MAIN_SCRIPT], cwd=tmp_path, env=env)
        return tuple(map(int, output.split()))

    return run_in_subprocess


def test_kernel_is_recompiled_when_dependency_changes(run_kernel):
    assert [run_kernel(), run_kernel(base=2), run_kernel(base=2, step=20)] == [(11, 0), (12, 0), (22, 0)]


# A regular file at the directory's path blocks writes even for root, unlike permissions.
def test_read_only_install_uses_user_cache_directory(run_kernel, tmp_path):
    (tmp_path / "sample/__pycache__").touch()
    assert [run_kernel(), run_kernel()] == [(11, 0), (11, 1)]


def test_kernel_runs_without_writable_cache_directory(run_kernel, tmp_path):
    (tmp_path / "sample/__pycache__").touch()
    (tmp_path / "user").touch()
    assert run_kernel() == (11, 0)
