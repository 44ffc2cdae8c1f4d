"""Fingerprints of suites and policies, which decide whether an evaluation can be resumed.

A policy's fingerprint hashes its state in memory, and is stable between processes. A pickle would not be, and would
store code by name. Code is hashed by value, because a policy from a notebook or a script has no source file of its
own. The `dependencies` module covers files.
"""

import io
import os
import pickle
import random
import secrets
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from gridcore._utils.files import hash_files
from gridcore.agent.policy import get_agent_identity
from gridcore.policies.loading import PolicyReference, is_user_file
from gridcore.policies.protocol import PolicySpec
from gridcore.scenarios.incident import Incident
from gridcore.studies.evaluation.records import PolicyInfo

_NUMERICAL_LIBRARIES = ("highspy", "numba", "numpy", "scipy")
_SCALAR_TYPES = (type(None), bool, int, float, complex, str, bytes)
_STATELESS_TYPES = (io.IOBase, threading.Lock, type(threading.RLock()))
_DYNAMIC_LOOKUPS = frozenset({"globals", "eval", "exec", "modules", "__main__"})
_PROCESS_TOKEN = secrets.token_hex()

_initial_fingerprints: dict[tuple[Path, str], str] = {}
"""Maps an evaluation's directory and a fingerprint at its end to that fingerprint at its start."""


class InitialState(NamedTuple):
    """The fingerprints of the policies and the global random generators before an evaluation's first run."""

    policies: dict[str, PolicyInfo]
    generators: dict[str, str]


@contextmanager
def track_initial_state(specs: Sequence[PolicySpec], directory: Path) -> Iterator[InitialState]:
    """Yield the fingerprints of `specs` for the evaluation in `directory`.

    State that the runs in this block mutate, such as a cache or a random generator, does not count as a change
    when this process resumes that evaluation.
    """

    def compute_fingerprints() -> list[str]:
        return [*map(compute_policy_fingerprint, specs), *hash_global_generators().values()]

    fingerprints = [_initial_fingerprints.get((directory, digest), digest) for digest in compute_fingerprints()]
    policies = {spec.name: _make_policy_info(spec, digest) for spec, digest in zip(specs, fingerprints, strict=False)}
    generators = dict(zip(hash_global_generators(), fingerprints[len(specs) :], strict=True))
    try:
        yield InitialState(policies, generators)
    finally:
        for before, after in zip(fingerprints, compute_fingerprints(), strict=True):
            if before != after:
                _initial_fingerprints[directory, after] = before


def compute_suite_fingerprint(incidents: Iterable[Incident]) -> str:
    """Hash the id, kind, demand and faults of each incident, in order."""
    return _hash_parts(
        repr((incident.id, incident.kind, incident.demand, [(f.tick, f.line) for f in incident.faults])).encode()
        for incident in incidents
    )


def compute_policy_fingerprint(spec: PolicySpec) -> str:
    """Hash the engine, and the policy's code and state in memory.

    An agent's API key is excluded, so that an evaluation whose key was rejected can resume with another.
    """
    policy: object = spec.factory
    if spec.is_builtin:
        policy = get_agent_identity(spec) or spec.name
    elif isinstance(policy, PolicyReference):
        policy = policy.source, policy.load_policy()
    return hash_state((_hash_engine(), policy))


def hash_global_generators() -> dict[str, str]:
    """Hash the states of `random` and `numpy.random`, by names in angle brackets to distinguish them from paths."""
    states = {"random": random.getstate(), "numpy.random": np.random.get_state()}
    return {f"<{name}>": _hash_parts([pickle.dumps(state)]) for name, state in states.items()}


def hash_state(root: object) -> str:
    """Hash everything that `root` references. A library is represented by the hash of its source files."""
    return _hash_parts(_serialize_state(root))


def _make_policy_info(spec: PolicySpec, fingerprint: str) -> PolicyInfo:
    model = str(identity["model"]) if (identity := get_agent_identity(spec)) else None
    return PolicyInfo(
        name=spec.name, fingerprint=fingerprint, summary=spec.summary, uses_model=spec.uses_llm, model=model
    )


@cache
def _hash_engine() -> tuple[str, ...]:
    return _hash_package("gridcore"), *map(version, _NUMERICAL_LIBRARIES)


def _hash_parts(parts: Iterable[bytes]) -> str:
    digest = sha256()
    for part in parts:
        digest.update(part + b"\0")
    return digest.hexdigest()[:16]


@cache
def _hash_package(name: str) -> str:
    """Hash the source files of an imported top-level package outside the standard library."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file or name in sys.stdlib_module_names:
        return name
    path = Path(file)
    return hash_files(path.parent.rglob("*.py") if path.stem == "__init__" else [path])


def _serialize_state(root: object) -> Iterator[bytes]:
    # `visited` holds each value, so that its id is not reused.
    pending, visited = [root], dict[int, tuple[int, object]]()
    while pending:
        value = pending.pop()
        if type(value) in _SCALAR_TYPES:
            yield value if isinstance(value, bytes) else ascii(value).encode()
        elif id(value) in visited:
            yield b"@%d" % visited[id(value)][0]
        else:
            visited[id(value)] = len(visited), value
            yield type(value).__qualname__.encode()
            pending += _get_children(value)


def _get_children(value: Any) -> Iterable[object]:
    """Return the objects that determine the state of `value`."""
    if type(value) in (list, tuple):
        return [len(value), *value]
    if type(value) in (dict, MappingProxyType):
        return [len(value), *value, *value.values()]
    if isinstance(value, set | frozenset):
        return sorted(map(hash_state, value))
    if isinstance(value, CodeType):
        constants = {constant for constant in value.co_consts if isinstance(constant, str)}
        environment = [os.environ[name] for name in sorted(set(os.environ) & constants)]
        return [value.co_code, *value.co_consts, *value.co_names, *value.co_varnames, *environment]
    if isinstance(value, FunctionType):
        return _get_function_children(value)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, ModuleType):
        return _identify_library(value.__name__) or _get_members(vars(value))
    if isinstance(value, type):
        library = _identify_library(value.__module__)
        return [value.__qualname__, *(library or [*value.__bases__, *_get_members(vars(value))])]
    if hasattr(type(value), "py_func") or "__wrapped__" in dir(value):
        return [getattr(value, "py_func", None) or value.__wrapped__]
    if isinstance(value, _STATELESS_TYPES):
        return []
    with suppress(Exception):
        reduced = value.__reduce_ex__(4)
        return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in reduced)]
    # Its state cannot be read, so it equals only the same object in the same process.
    return [_PROCESS_TOKEN, id(value)]


def _get_function_children(function: FunctionType) -> list[object]:
    children: list[object] = [function.__defaults__, function.__kwdefaults__, vars(function)]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is empty.
            children.append(cell.cell_contents)
    namespace = function.__globals__
    if library := _identify_library(namespace.get("__name__", "")):
        return [function.__qualname__, *library, *children]
    names = _collect_names(function.__code__)
    if not _DYNAMIC_LOOKUPS.isdisjoint(names):
        children += _get_members(namespace)
    children += [namespace[name] for name in names if name in namespace]
    # Modules that it imports in its body, and the directory in which it finds those not yet loaded.
    children += [sys.modules[name] for name in names if name in sys.modules and _is_user_module(name)]
    return [function.__code__, str(Path(namespace.get("__file__") or "").parent), *children]


def _collect_names(code: CodeType) -> list[str]:
    """Return the global and attribute names that `code` and its nested code objects use."""
    nested = (_collect_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return sorted(set(code.co_names).union(*nested))


def _get_members(namespace: dict[str, Any] | MappingProxyType[str, Any]) -> list[object]:
    """Return the names and values, without those that Python adds to a class or a module."""
    return [
        (name, member)
        for name, member in list(namespace.items())
        if not name.startswith(("__", "_abc_"))
        or (isinstance(member, FunctionType) and not name.startswith("__annotate"))
    ]


def _identify_library(module_name: str) -> list[object]:
    """Return a library module's name and source hash, or nothing for a user's module."""
    if _is_user_module(module_name):
        return []
    return [module_name, _hash_package(module_name.partition(".")[0])]


def _is_user_module(name: str) -> bool:
    if name == "__main__" or name not in sys.modules:
        return True
    namespace = vars(sys.modules[name])
    if file := namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None):
        return is_user_file(Path(file).absolute())
    return name.partition(".")[0] not in sys.stdlib_module_names and "." not in name
