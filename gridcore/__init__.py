"""Simulate cascading power-grid failures, and evaluate the policies that respond to them.

Public names are imported lazily, so that `import gridcore` and the CLI start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from gridcore.version import __version__ as __version__

if TYPE_CHECKING:
    from gridcore.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # `from gridcore import x` also probes here for submodules, which must not import the whole API.
        from importlib.util import find_spec

        if name != "__all__" and (name.startswith("_") or find_spec(f"{__name__}.{name}")):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("gridcore.api"), name)

    def __dir__() -> list[str]:
        return import_module("gridcore.api").__all__
