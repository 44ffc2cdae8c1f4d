"""Per-visitor file storage. Files are addressed by validated keys, never by caller-supplied paths."""

import hashlib
import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from gridcore._utils.files import get_data_directory, make_file_name, read_file, write_file
from gridcore.errors import InputError
from gridcore.ui.storage import trash, visitor

logger = logging.getLogger(__name__)

KEY_PATTERN = re.compile("[0-9a-f]{16}")
MAX_VISITOR_BYTES = 50_000_000
MAX_SERVER_BYTES = 900_000_000
# Each file is charged at least one block, which also bounds a visitor's file count.
BLOCK_BYTES = 4096
# By store name: the directory that has one subdirectory of run files for each key.
RUN_DIRECTORIES = {"evaluations": "evaluation-runs"}

_write_lock = Lock()
_used_bytes: dict[Path, int] = {}
"""Disk usage by visitor directory: the last measurement plus the saves since."""


class ListedItem(NamedTuple):
    """An item in a repository's listing: the reference that loads it, and its title, which is untrusted text."""

    reference: str
    title: str


class StoreEntry(NamedTuple):
    """The metadata of one stored file. Its fields are the keys of the metadata file."""

    key: str
    title: str
    details: dict[str, str]
    """Attributes that a listing needs without opening the file."""
    file: str
    """The file name within the store's directory."""


@dataclass(frozen=True)
class FileStore:
    """The current visitor's files of one type, in the subdirectory `name`.

    Each is a plain file, with its `StoreEntry` in `.labels/KEY.json`.
    """

    name: str
    noun: str
    """What error messages call one file."""
    suffix: str = ".json"
    max_entries: int | None = None
    """For temporary files. When the entry count exceeds this by 10%, the oldest entries are evicted down to it."""

    @property
    def _directory(self) -> Path:
        return visitor.get_visitor_directory() / self.name

    def __contains__(self, key: str) -> bool:
        return bool(KEY_PATTERN.fullmatch(key)) and self._get_metadata_path(key).exists()

    def save_file(self, data: bytes, title: str, key: str | None = None, **details: str) -> str:
        """Store `data` and return its key, which by default is derived from `data` and `title`.

        If the key exists, its file is left unchanged, its title is replaced and `details` are merged in.
        """
        with _write_lock:
            key = key or self._make_key(data, title)
            entry = StoreEntry(key, title, details, f"{make_file_name(title)}.{key}{self.suffix}")
            if self._get_metadata_path(key).exists() and self.get_path(key).exists():
                existing = self.get_entry(key)
                entry = entry._replace(file=existing.file, details=existing.details | details)
            else:
                self._reserve_space(len(data))
                write_file(self._directory / entry.file, data, overwrite=True)
            # Write the metadata last, so that an interrupted save is never listed.
            self._write_metadata(entry)
        return key

    def update_details(self, key: str, **details: str) -> None:
        with _write_lock:
            entry = self.get_entry(key)
            self._write_metadata(entry._replace(details=entry.details | details))

    def list_entries(self) -> list[StoreEntry]:
        """Return the entries whose files exist, newest first."""
        entries = []
        for metadata_path in _sort_newest_first(self._list_metadata_paths()):
            try:
                if (self._directory / (entry := self.get_entry(metadata_path.stem)).file).exists():
                    entries.append(entry)
            except InputError as error:
                logger.debug("Skipping the unreadable entry %s: %s", metadata_path, error)
        return entries

    def get_entry(self, key: str) -> StoreEntry:
        """Return the entry for `key`. Raise `InputError` if the current visitor has none."""
        if key not in self:
            raise InputError(
                f"That {self.noun} is not among yours. It may have been deleted, or belong to "
                "another visitor, who can download it and send you the file."
            )
        return StoreEntry(**json.loads(read_file(self._get_metadata_path(key))))

    def get_path(self, key: str) -> Path:
        return self._directory / self.get_entry(key).file

    def read_bytes(self, key: str) -> bytes:
        return read_file(self.get_path(key))

    def remove_file(self, key: str) -> None:
        """Permanently delete the entry `key`, if it exists."""
        if key in self:
            path = self.get_path(key)
            self._get_metadata_path(key).unlink(missing_ok=True)
            path.unlink(missing_ok=True)

    def move_to_trash(self, key: str) -> None:
        """Move the entry `key`, and its run directory if it has one, to the trash."""
        if key in self:
            paths = [self._get_metadata_path(key), self.get_path(key)]
            if self.name in RUN_DIRECTORIES:
                paths.append(visitor.get_visitor_directory() / RUN_DIRECTORIES[self.name] / key)
            trash.move_to_trash(self.name, self.get_entry(key).title, paths)

    def _write_metadata(self, entry: StoreEntry) -> None:
        write_file(self._get_metadata_path(entry.key), json.dumps(entry._asdict()).encode(), overwrite=True)

    def _make_key(self, data: bytes, title: str) -> str:
        """Hash `data`, and also `title` if the same data is already stored under another title."""
        digest = hashlib.sha256(data)
        if (key := digest.hexdigest()[:16]) in self and self.get_entry(key).title != title:
            digest.update(title.encode(errors="replace"))
        return digest.hexdigest()[:16]

    def _get_metadata_path(self, key: str) -> Path:
        return self._directory / ".labels" / f"{key}.json"

    def _list_metadata_paths(self) -> list[Path]:
        return list((self._directory / ".labels").glob("*.json"))

    def _reserve_space(self, size: int) -> None:
        # Evict in batches, because finding the oldest entries takes one `stat` call per file.
        if self.max_entries and len(paths := self._list_metadata_paths()) >= self.max_entries + self.max_entries // 10:
            for metadata_path in _sort_newest_first(paths)[self.max_entries - 1 :]:
                self.remove_file(metadata_path.stem)
        if visitor.is_shared():
            _charge_quota(visitor.get_visitor_directory(), size + 2 * BLOCK_BYTES)


def list_stores() -> list[FileStore]:
    """Return the stores in which the current visitor has saved files, for reading and deleting only."""
    names = sorted(path.parent.name for path in visitor.get_visitor_directory().glob("*/.labels"))
    return [FileStore(name, "file") for name in names]


def delete_expired_files() -> None:
    """Delete expired trash. On a shared server, also delete expired visitors and remeasure disk usage."""
    with _write_lock:
        for root in (get_data_directory(), *visitor.get_visitors_root().glob("*")):
            trash.empty_trash(root, expired_only=True)
        if not visitor.is_shared():
            return
        visitor.remove_expired_visitors()
        _used_bytes.clear()
        _used_bytes.update({root: _measure_directory(root) for root in visitor.get_visitors_root().glob("*")})


def _charge_quota(directory: Path, size: int) -> None:
    """Add `size` bytes to the usage of `directory`, emptying its trash if needed, or raise `InputError`."""
    # The running total ignores deletions, so measure again before rejecting the save.
    if directory not in _used_bytes or _used_bytes[directory] + size > MAX_VISITOR_BYTES:
        _used_bytes[directory] = _measure_directory(directory)
    if _used_bytes[directory] + size > MAX_VISITOR_BYTES:
        trash.empty_trash(directory)
        _used_bytes[directory] = _measure_directory(directory)
    if _used_bytes[directory] + size > MAX_VISITOR_BYTES:
        raise InputError(
            f"Your {MAX_VISITOR_BYTES / 1e6:g} MB on this shared server are full. Download what you "
            "want to keep, and delete it on the About page."
        )
    if sum(_used_bytes.values()) + size > MAX_SERVER_BYTES:
        raise InputError("This shared server has no storage space left for saves. Download instead.")
    _used_bytes[directory] += size


def _measure_directory(directory: Path) -> int:
    return sum(max(_get_mtime_and_size(file)[1], BLOCK_BYTES) for file in directory.rglob("*"))


def _sort_newest_first(paths: list[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: _get_mtime_and_size(path)[0], reverse=True)


def _get_mtime_and_size(file: Path) -> tuple[int, int]:
    """Return the modification time in ns and the size in bytes, or zeros if another tab has deleted `file`."""
    try:
        stat = file.stat()
    except FileNotFoundError:
        return 0, 0
    return stat.st_mtime_ns, stat.st_size
