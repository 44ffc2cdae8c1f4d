"""A visitor's deleted files, retained for `RETENTION_MINUTES` so that a deletion can be undone."""

import json
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gridcore._utils.files import read_file, write_file
from gridcore.errors import InputError
from gridcore.ui.storage import visitor

RETENTION_MINUTES = 60
_DIRECTORY_NAME = ".trash"
_MANIFEST_NAME = "manifest.json"


class TrashItem(NamedTuple):
    """One deletion. The fields other than `directory` are the keys of its manifest."""

    directory: Path
    """Named by the time of the deletion, in nanoseconds."""
    category: str
    title: str
    paths: list[str]
    """The original locations, relative to the visitor's directory."""


def move_to_trash(category: str, title: str, paths: Iterable[Path]) -> None:
    """Move the existing files and directories among `paths`, in order, into one new trash item."""
    root = visitor.get_visitor_directory()
    if not (existing_paths := [path for path in paths if path.exists()]):
        return
    directory = root / _DIRECTORY_NAME / str(time.time_ns())
    relative_paths = [path.relative_to(root).as_posix() for path in existing_paths]
    manifest = {"category": category, "title": title, "paths": relative_paths}
    write_file(directory / _MANIFEST_NAME, json.dumps(manifest).encode())
    for index, path in enumerate(existing_paths):
        with suppress(FileNotFoundError):  # Another tab deleted it first.
            path.rename(directory / str(index))


def list_items() -> list[TrashItem]:
    """Return the restorable items, newest first."""
    items = []
    for directory in sorted(_list_directories(visitor.get_visitor_directory()), reverse=True):
        with suppress(InputError):  # Another tab is creating or removing the item.
            items.append(TrashItem(directory, **json.loads(read_file(directory / _MANIFEST_NAME))))
    return items


def restore_item(item: TrashItem) -> None:
    """Move the files back in reverse order. A file that has been saved again is not overwritten."""
    for index, path in reversed(list(enumerate(item.paths))):
        if not (destination := visitor.get_visitor_directory() / path).exists():
            with suppress(FileNotFoundError):  # Another tab restored it first.
                (item.directory / str(index)).rename(destination)
    shutil.rmtree(item.directory, ignore_errors=True)


def empty_trash(root: Path, *, expired_only: bool = False) -> None:
    """Permanently delete the trash of the visitor whose directory is `root`."""
    cutoff_ns = time.time_ns() - expired_only * RETENTION_MINUTES * 60 * 10**9
    for directory in _list_directories(root):
        if int(directory.name) <= cutoff_ns:
            shutil.rmtree(directory, ignore_errors=True)


def _list_directories(root: Path) -> list[Path]:
    return [path for path in (root / _DIRECTORY_NAME).glob("*") if path.name.isdecimal()]
