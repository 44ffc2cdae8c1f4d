"""The `gridcore dashboard` command."""

import os
from typing import Annotated

import typer

from gridcore._utils.files import get_app_directory
from gridcore.cli import options
from gridcore.cli.output import print_notice

# Larger than `MAX_UPLOAD_BYTES`, so that a local dashboard can open the traces and results that it exports.
LOCAL_UPLOAD_MB = 1_024


def serve_dashboard(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Port to listen on.", show_default="first free from 8501")
    ] = None,
    host: Annotated[str, typer.Option(help="Bind address. Non-loopback enables shared mode.")] = "127.0.0.1",
    behind_proxy: Annotated[bool, typer.Option("--behind-proxy", help="Use shared mode even on loopback.")] = False,
    policy: Annotated[
        list[str] | None, typer.Option(metavar="FILE.py:NAME", help="Custom policy to register. May be repeated.")
    ] = None,
    decision_timeout: options.DecisionTimeoutOption = None,
    grid: options.GridOption = None,
    ratings: options.RatingsOption = "auto",
    protect: options.ProtectOption = None,
    browser: Annotated[bool, typer.Option(help="Open a web browser if a desktop is available.")] = True,
) -> None:
    """Serve the dashboard."""
    from streamlit.web.cli import main as run_streamlit

    from gridcore.ui.server import warmup
    from gridcore.ui.storage.rate_limits import MAX_UPLOAD_BYTES
    from gridcore.ui.storage.visitor import PROXY_VARIABLE, is_loopback

    for reference in policy or ():
        from gridcore.studies.registry import register_policy

        print_notice(f"The pages list {reference} as {register_policy(reference, decision_timeout).name!r}.")
    if grid or protect or ratings != "auto":
        from gridcore.ui.storage.grid_repository import host_grids

        host_grid = options.load_grid_from_options(grid, ratings, protect)
        host_grids[host_grid.fingerprint] = host_grid
    if behind_proxy:
        os.environ[PROXY_VARIABLE] = "1"
    flags = [f"--server.address={host}"]
    if port is not None:
        flags.append(f"--server.port={port}")
    is_shared = behind_proxy or not is_loopback(host)
    flags.append(f"--server.maxUploadSize={MAX_UPLOAD_BYTES // 1_000_000 if is_shared else LOCAL_UPLOAD_MB}")
    if is_shared or not browser:
        flags.append("--server.headless=true")
    warmup.start_loading()
    # Streamlit runs in this process, so that the pages can use the policies and the grid registered above.
    run_streamlit(["run", str(get_app_directory() / "app.py"), *flags], prog_name="gridcore dashboard")
