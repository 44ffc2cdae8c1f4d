"""User-defined policies: importing one by reference, and instantiating it for each run."""

import ast
import copy
import importlib
import inspect
import os
import sys
import sysconfig
from contextlib import chdir
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from gridcore._utils.files import PACKAGE_DIRECTORY, read_file
from gridcore.errors import InputError
from gridcore.policies.protocol import Policy, PolicySpec

_LIBRARY_DIRECTORIES = (PACKAGE_DIRECTORY, Path(sysconfig.get_path("stdlib")), Path(os.__file__).parent)


def instantiate_policy(policy: Any) -> Policy:
    """Instantiate a class, deep-copy an object, or return a function unchanged."""
    instance: Any = policy() if inspect.isclass(policy) else copy.deepcopy(policy)
    return instance


@dataclass(frozen=True)
class PolicyReference:
    """A picklable policy factory: the attribute `name` of `source`, which is a file path or a module name."""

    source: str
    name: str

    def __call__(self) -> Policy:
        policy = self.load_policy()
        if directory := _import_source(self.source).working_directory:
            os.chdir(directory)  # The runner restores the caller's working directory after the run.
        return instantiate_policy(policy)

    def load_policy(self) -> object:
        """Import `source` and return its attribute `name`, or raise `InputError`."""
        try:
            module = _import_source(self.source).module
        except (Exception, SystemExit) as error:
            prefix = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            raise InputError(f"Cannot load {self.source}: {prefix}{error}") from None
        policy = getattr(module, self.name, None)
        if not callable(policy):
            raise InputError(f"{self.source} has no function or class named {self.name!r}.")
        return policy


class _ImportedSource(NamedTuple):
    module: ModuleType
    working_directory: Path | None
    """Set if importing the module changed the working directory."""


def import_policy(text: str) -> PolicySpec:
    """Return the spec for `file.py:name` or `module:name`. Its factory is a reference, so any process can call it."""
    source, _, name = text.rpartition(":")
    if source.endswith(".py"):
        read_file(source)  # Raises a clear `InputError` if the file is missing.
        source = str(Path(source).expanduser().resolve())
    reference = PolicyReference(source, name)
    summary = (inspect.getdoc(reference.load_policy()) or "").partition("\n")[0]
    return PolicySpec(name, reference, summary)


@cache
def _import_source(source: str) -> _ImportedSource:
    """Import `source`. As in Python itself, `sys.path` gets a script's directory, or else the working directory."""
    original_directory = Path.cwd()
    with chdir(original_directory):
        if source.endswith(".py"):
            module = _import_file(Path(source))
        else:
            sys.path.append(str(original_directory))
            module = importlib.import_module(source)
        return _ImportedSource(module, None if Path.cwd() == original_directory else Path.cwd())


def _import_file(path: Path) -> ModuleType:
    sys.path.append(str(path.parent))
    _check_sibling_imports(path)
    spec = spec_from_file_location(f"gridcore_policy_{sha256(bytes(path)).hexdigest()[:8]}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _check_sibling_imports(path: Path) -> None:
    """Raise `InputError` if importing a sibling module of `path` would resolve to a user's module elsewhere."""
    pending, visited = [path], set[str]()
    while pending:
        for name in _find_imported_names(pending.pop()) - visited:
            visited.add(name)
            sibling = PathFinder.find_spec(name, [str(path.parent)])
            if not (sibling and sibling.origin and sibling.origin.endswith(".py")):
                continue
            resolved_spec = find_spec(name)
            origin = Path(resolved_spec.origin) if resolved_spec and resolved_spec.origin else None
            if origin and is_user_file(origin) and origin.resolve() != Path(sibling.origin):
                raise InputError(
                    f"it imports {name}, which would be {origin} instead of {sibling.origin}. "
                    "One process holds one module of each name: rename one of the two."
                )
            pending.append(Path(sibling.origin))


def _find_imported_names(path: Path) -> set[str]:
    """Return the top-level names of all absolute imports, those inside functions included."""
    names = []
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


def is_user_file(path: Path) -> bool:
    """Return whether `path` is absolute, and outside Gridcore, the standard library and site-packages."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    is_library = is_installed or any(map(path.is_relative_to, _LIBRARY_DIRECTORIES))
    return path.is_absolute() and not is_library
