"""Tracking what users' policies load while they run: modules, data files and global random generators.

Dependencies are observed at run time, so it does not matter how a policy accesses them.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, lru_cache
from hashlib import file_digest
from pathlib import Path
from typing import Any

from gridcore._utils.files import get_cache_directory
from gridcore.policies.loading import is_user_file
from gridcore.studies.evaluation.fingerprints import hash_global_generators

Dependency = tuple[str, str]
"""A file's path or a global generator's name, and its hash."""

_SYSTEM_DIRECTORIES = ("/proc/", "/sys/", "/dev/")
_BYTECODE_SUFFIXES = (".pyc", ".nbi", ".nbc")

_active_tracker: ContextVar[DependencyTracker | None] = ContextVar("tracker", default=None)


@dataclass
class DependencyTracker:
    """Collects the dependencies of the runs in one process."""

    initial_generators: Mapping[str, str]
    dependencies: set[Dependency] = field(default_factory=set)
    _parent_pid: int = field(default_factory=os.getpid)
    _initial_directory: str = field(default_factory=os.getcwd)
    _module_count: int = 0
    _read_paths: set[str] = field(default_factory=set)
    _written_paths: set[str] = field(default_factory=set)

    @contextmanager
    def track_dependencies(self) -> Iterator[None]:
        """Add to `dependencies` the user files and the global generators that the block uses."""
        _install_audit_hook()
        # A seed that the caller set has no effect in a worker process.
        initial_hashes = hash_global_generators() if os.getpid() == self._parent_pid else {}
        with _active_tracker.set(self):
            yield
        if initial_hashes:
            used_generators = (
                name for name, digest in hash_global_generators().items() if digest != initial_hashes[name]
            )
            self.dependencies.update((name, self.initial_generators[name]) for name in used_generators)
        paths = self._read_paths - self._written_paths
        self._read_paths -= paths
        if len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            paths.update(_find_module_files())
        for path in filter(_is_tracked, paths):
            if digest := _hash_file(path):
                self.dependencies.add((path, digest))

    def record_open(self, path: str, flags: int) -> None:
        """Record that `path` was opened with the `os.open` flags `flags`."""
        # A relative path stays relative, so that resuming elsewhere checks the file found there.
        if os.getcwd() != self._initial_directory:  # noqa: PTH109
            path = str(Path(path).absolute())
        (self._written_paths if flags & (os.O_WRONLY | os.O_RDWR) else self._read_paths).add(path)


def describe_changes(dependencies: Iterable[Dependency], generators: Mapping[str, str]) -> list[str]:
    """Return a clause for each recorded dependency whose hash is different now."""
    changes = {}
    for name, digest in sorted(dependencies):
        if name in generators and generators[name] != digest:
            changes[name] = (
                f"a policy draws from the global generator {name.strip('<>')}, whose seed has changed or was never set"
            )
        elif name not in generators and _hash_file(name) != digest:
            changes[name] = f"the file {name}, which was loaded with the policies, has changed"
    return list(changes.values())


@cache
def _install_audit_hook() -> None:
    def handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (tracker := _active_tracker.get()):
            path, _, flags = arguments
            if not isinstance(path, int):
                tracker.record_open(os.fsdecode(path), flags)

    sys.addaudithook(handle_audit_event)


def _find_module_files() -> Iterator[str]:
    """Yield the file of each loaded module except the main script, which the user edits to pass `resume`."""
    main_module = sys.modules.get("__main__")
    for module in list(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if module is not main_module and isinstance(file, str):
            yield file


@cache
def _is_tracked(name: str) -> bool:
    if name.startswith(_SYSTEM_DIRECTORIES) or name.endswith(_BYTECODE_SUFFIXES):
        return False
    if "site-packages" in name:  # A fast path for most modules: parsing thousands of paths is slow.
        return False
    path = Path(name).absolute()
    return is_user_file(path) and not path.is_relative_to(get_cache_directory())


def _hash_file(name: str) -> str | None:
    """Return the hash of a file's content, or None if `name` is not a readable regular file."""
    with suppress(OSError, ValueError):
        if (path := Path(name)).is_file():
            file_stat = path.stat()
            return _hash_content(path, (file_stat.st_ino, file_stat.st_size, file_stat.st_ctime_ns))
    return None


@lru_cache(maxsize=4096)
def _hash_content(path: Path, _cache_key: object) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:16]
