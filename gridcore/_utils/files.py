"""Application directories, size-limited reads and atomic writes."""

import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from gridcore._utils.limits import MAX_FILE_BYTES
from gridcore.errors import InputError

PACKAGE_DIRECTORY = Path(__file__).parents[1]
StrPath = str | os.PathLike[str]


def get_app_directory() -> Path:
    """Return the directory of `app.py`, `pages/` and `replays/`, in a wheel or in the checkout."""
    bundled_directory = PACKAGE_DIRECTORY / "_app"
    return bundled_directory if bundled_directory.is_dir() else PACKAGE_DIRECTORY.parent


def hash_files(paths: Iterable[Path]) -> str:
    """Hash the contents of the regular files among `paths`, sorted by path."""
    contents = (path.read_bytes() for path in sorted(paths) if path.is_file())
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:16]


def get_data_directory() -> Path:
    """Return the directory for saved files: `GRIDCORE_HOME`, or the platform's user data directory."""
    home = os.environ.get("GRIDCORE_HOME")
    return Path(home) if home else user_data_path("gridcore", appauthor=False)


def get_cache_directory() -> Path:
    """Return `$GRIDCORE_HOME/cache`, or the platform's user cache directory."""
    home = os.environ.get("GRIDCORE_HOME")
    return Path(home, "cache") if home else user_cache_path("gridcore", appauthor=False)


def check_size(data: bytes, name: str, max_bytes: int = MAX_FILE_BYTES) -> None:
    """Raise `InputError` if `data` is longer than `max_bytes`. The message refers to it as `name`."""
    if len(data) > max_bytes:
        raise InputError(f"{name} is over the size limit of {max_bytes / 1e6:g} MB.")


@contextmanager
def open_file(path: StrPath) -> Iterator[BufferedReader]:
    """Open `path` for binary reading, and convert any `OSError` to `InputError`."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A file is given by its name, as a str or os.PathLike (got {path!r:.60}).")
    try:
        with Path(path).expanduser().open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_file(path: StrPath) -> bytes:
    """Return the content of `path`. Raise `InputError` if it is unreadable or exceeds `MAX_FILE_BYTES`."""
    with open_file(path) as file:
        data = file.read(MAX_FILE_BYTES + 1)
    check_size(data, str(path))
    return data


def validate_output_path(path: StrPath, overwrite: bool = False) -> None:
    """Raise `InputError` if `path` is not writable as a file, or exists and `overwrite` is false.

    Call it before a long computation, so that an invalid output path fails early.
    """
    target = Path(path).expanduser()
    try:
        # Unlike `exists`, `stat` raises for a name that is too long, a symlink loop or a permission error.
        with suppress(FileNotFoundError, NotADirectoryError):
            target.stat()
        if target.is_dir():
            raise InputError(f"{path} is a directory. The output path must name a file.")
        if target.exists() and not target.is_file():
            raise InputError(f"{path} is a device or a pipe. The output path must name a file.")
        if target.exists() and not overwrite:
            raise InputError(f"{path} already exists. Choose another name, or ask to overwrite it.")
        directory = next(parent for parent in target.absolute().parents if parent.exists())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    if not directory.is_dir():
        raise InputError(f"Cannot write {path}: {directory} is not a directory.")
    if not os.access(directory, os.W_OK):
        raise InputError(f"Cannot write {path}: {directory} is read-only.")


def write_file(path: StrPath, data: bytes | Iterable[bytes], *, overwrite: bool = False) -> Path:
    """Write `data` to `path` atomically, creating parent directories, and return the path with `~` expanded."""
    validate_output_path(path, overwrite)
    target = Path(path).expanduser()
    temporary_path = target.parent / f".{secrets.token_hex(8)}.tmp"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary_path.open("wb") as file:
                file.writelines([data] if isinstance(data, bytes) else data)
                file.flush()
                os.fsync(file.fileno())
            if not overwrite:
                target.touch(exist_ok=False)  # Fails if another writer created `target` since the validation.
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return target


def make_file_name(title: str, suffix: str = "") -> str:
    """Return a file name derived from `title` that is safe on any file system."""
    return (re.sub(r"[^\w-]+", "-", title)[:50].strip("-") or "untitled") + suffix
