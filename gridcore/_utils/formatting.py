"""Text formatting of numbers, lists and names."""

from collections.abc import Container, Iterable
from itertools import chain, count

MAX_LISTED_ITEMS = 4
_DURATION_UNITS = (("years", 31_557_600), ("days", 86_400), ("hours", 3_600), ("minutes", 60))


def format_duration(seconds: float) -> str:
    """Format `seconds` to two significant digits, in the largest unit that gives a value of at least 2."""
    unit, unit_seconds = next((entry for entry in _DURATION_UNITS if seconds >= 2 * entry[1]), ("seconds", 1))
    return f"{float(f'{max(seconds / unit_seconds, 2):.2g}'):,.0f} {unit}"


def make_unique_name(name: str, used_names: Container[str]) -> str:
    """Return `name`, or else the first of `name (2)`, `name (3)`, ... that is not in use."""
    candidates = chain([name], (f"{name} ({number})" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in used_names)


def format_truncated_list(items: Iterable[object]) -> str:
    """Join the first `MAX_LISTED_ITEMS` distinct items and count the rest, as in `a, b, c, d and 20 more`."""
    names = list(dict.fromkeys(map(str, items)))
    suffix = f" and {len(names) - MAX_LISTED_ITEMS:,} more" if len(names) > MAX_LISTED_ITEMS else ""
    return ", ".join(names[:MAX_LISTED_ITEMS]) + suffix


def format_mw(power_mw: float, decimals: int | None = None, *, exact: bool = False) -> str:
    """Format a power with its unit.

    By default it has 0 decimals from 100 MW, up to 1 from 1 MW, and up to 2 below that. With
    `exact`, it has up to 6 and no thousands separator, so that it can be typed back as a limit.
    """
    if exact:
        return f"{round(float(power_mw), 6):.12g} MW"
    if decimals is not None:
        return f"{power_mw:z,.{decimals}f} MW"
    decimals = 0 if abs(power_mw) >= 100 else 1 if abs(power_mw) >= 1 else 2
    return f"{round(power_mw, decimals):z,.12g} MW"


def format_count(number: int, noun: str) -> str:
    """Format `number` with `noun`, pluralized unless `number` is 1."""
    return f"{number:,} {noun if number == 1 else _pluralize_noun(noun)}"


def join_with_and(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def format_ids(noun: str, ids: Iterable[int], max_count: int = MAX_LISTED_ITEMS) -> str:
    """Format `ids` as `line 3` or `lines 3 and 8`, or as `12 lines` if there are more than `max_count`."""
    names = [str(element_id) for element_id in ids]
    if not 0 < len(names) <= max_count:
        return format_count(len(names), noun)
    return f"{noun if len(names) == 1 else _pluralize_noun(noun)} {join_with_and(names)}"


def make_names_distinct(names: Iterable[str]) -> list[str]:
    """Return `names` with duplicates numbered, as in `planner`, `planner (2)`."""
    used_names: dict[str, None] = {}
    for name in names:
        used_names[make_unique_name(name, used_names)] = None
    return list(used_names)


def make_labels_distinct[K](labels: dict[K, str]) -> dict[K, str]:
    """Return `labels` with duplicate values numbered by `make_names_distinct`."""
    return dict(zip(labels, make_names_distinct(labels.values()), strict=True))


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def _pluralize_noun(noun: str) -> str:
    return f"{noun}{'es' if noun.endswith(('s', 'ch')) else 's'}"


def replace_surrogates(text: str) -> str:
    """Replace unpaired surrogates, which JSON allows but UTF-8 cannot encode, with `?`."""
    return text.encode(errors="replace").decode()
