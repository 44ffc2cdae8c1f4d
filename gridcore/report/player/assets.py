"""The player's JavaScript modules: static files, generated constants and the installed libraries' bundles."""

import json
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gridcore._utils.files import get_cache_directory, hash_files, write_file
from gridcore.report import symbols, theme

STATIC_DIRECTORY = Path(__file__).with_name("static")

_VEGA_DISTRIBUTION = "vl-convert-python"


def list_module_names() -> list[str]:
    return [*sorted(path.name for path in STATIC_DIRECTORY.glob("*.js")), *_MODULE_BUILDERS]


def list_preloaded_modules() -> list[str]:
    """Return the modules that a map needs. The chart modules are large, and load after the map is visible."""
    return [name for name in list_module_names() if name not in ("specs.js", "vega.js")]


@cache
def get_module_source(name: str) -> str:
    """Return the source of the module `name`, which must be in `list_module_names()`."""
    return _MODULE_BUILDERS[name]() if name in _MODULE_BUILDERS else (STATIC_DIRECTORY / name).read_text("utf-8")


@cache
def compute_asset_hash() -> str:
    """Hash every input of the modules, so that browsers can cache them without expiry."""
    versions = "-".join(map(version, ("pyvis", "altair", _VEGA_DISTRIBUTION)))
    paths = [*STATIC_DIRECTORY.iterdir(), *Path(__file__).parents[1].rglob("*.py")]
    return f"{hash_files(paths)}-{versions}"


def _format_exports(**values: object) -> str:
    return "".join(f"export const {name} = {json.dumps(value)};\n" for name, value in values.items())


def _build_theme_module() -> str:
    from gridcore.powerflow.operating_point import BranchStatus

    return _format_exports(
        BranchStatus={status.name: status.value for status in BranchStatus},
        overloadThresholdPct=theme.OVERLOAD_THRESHOLD_PCT,
        palettes={mode: palette._asdict() for mode, palette in theme.PALETTES.items()},
        style=symbols.MAP_STYLE._asdict(),
        symbols={
            name: symbol._asdict() | {"shapes": [shape._asdict() for shape in symbol.shapes]}
            for name, symbol in symbols.SYMBOLS.items()
        },
        font=theme.FONT,
        css="".join(path.read_text("utf-8") for path in sorted(STATIC_DIRECTORY.glob("*.css"))),
    )


def _build_specs_module() -> str:
    from gridcore.report import charts

    builders: dict[str, Callable[[theme.ThemeMode], Any]] = {
        "loss": charts.build_loss_template,
        "loading": charts.build_loading_template,
    }
    return _format_exports(
        specs={
            name: {mode: build_template(mode).to_dict(validate=False) for mode in theme.PALETTES}
            for name, build_template in builders.items()
        },
        chartsWithLegend=["loading"],
        titles={"loss": charts.LOSS_TITLE, "loading": charts.LOADING_TITLE},
    )


def _read_vis_network() -> str:
    # `find_spec` avoids importing pyvis, which imports IPython.
    spec = find_spec("pyvis")
    assert spec and spec.origin
    return next(Path(spec.origin).parent.glob("lib/vis-9.1.*/vis-network.min.js")).read_text("utf-8")


def _load_vega_bundle() -> str:
    """Return Vega-Embed as one module. Bundling takes about a second, so the result is cached on disk."""
    cache_path = get_cache_directory() / f"vega-{version(_VEGA_DISTRIBUTION)}.js"
    if not cache_path.exists():
        import vl_convert

        # The type stub requires a snippet, but without one the function bundles all of Vega-Embed.
        bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]
        write_file(cache_path, bundle.encode(), overwrite=True)
    return cache_path.read_text("utf-8")


_MODULE_BUILDERS: dict[str, Callable[[], str]] = {
    "theme.js": _build_theme_module,
    "specs.js": _build_specs_module,
    "vis-network.js": _read_vis_network,
    "vega.js": _load_vega_bundle,
}
