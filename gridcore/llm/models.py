"""Model names from the installed SDK, which is imported on first use because the import takes 1 s."""

import re
from functools import cache
from typing import get_args

DEFAULT_FAMILY = "haiku"


@cache
def list_models() -> tuple[str, ...]:
    """Return the models that are not deprecated, newest first, without dated snapshots."""
    from anthropic.resources.messages import DEPRECATED_MODELS
    from anthropic.types import Model

    names = (name for member in get_args(Model) for name in get_args(member))
    return tuple(name for name in names if name not in DEPRECATED_MODELS and not re.search(r"-\d{8}$", name))


def get_default_model() -> str:
    """Return the newest model of the least expensive family."""
    return next((name for name in list_models() if DEFAULT_FAMILY in name), list_models()[0])
