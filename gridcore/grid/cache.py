"""A disk cache of prepared grids, so that layouts and N-1 ratings are computed once."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache

from pydantic import ValidationError

from gridcore._utils.files import PACKAGE_DIRECTORY, get_cache_directory, hash_files, read_file, write_file
from gridcore.errors import InputError
from gridcore.grid.model import Grid

logger = logging.getLogger(__name__)

MAX_CACHED_GRIDS = 100


def load_cached_grid(prepare: Callable[[], Grid], *inputs: bytes | str) -> Grid:
    """Return the cached result of `prepare`, calling it on a cache miss.

    The cache key covers `inputs` and the package's source code, so an entry is never stale.
    """
    key = hashlib.sha256(_hash_source().encode())
    for value in inputs:
        key.update(hashlib.sha256(value if isinstance(value, bytes) else ascii(value).encode()).digest())
    path = get_cache_directory() / "grids" / f"{key.hexdigest()[:32]}.json"
    try:
        return Grid.model_validate_json(read_file(path))
    except (InputError, ValidationError) as error:
        logger.debug("Grid cache miss: %s", error)
    grid = prepare()
    try:
        write_file(path, grid.model_dump_json().encode(), overwrite=True)
        for evicted in sorted(path.parent.glob("*.json"), key=lambda file: file.stat().st_mtime)[:-MAX_CACHED_GRIDS]:
            evicted.unlink()
    except (InputError, OSError) as error:
        logger.info("Cannot update the grid cache: %s", error)
    return grid


@cache
def _hash_source() -> str:
    return hash_files(PACKAGE_DIRECTORY.rglob("*.py"))
