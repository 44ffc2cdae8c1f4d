"""Anonymous usage counters, held in memory since the server started."""

from collections import Counter
from datetime import UTC, datetime
from threading import Lock
from typing import Literal

CounterName = Literal["visits", "runs"]

START_TIME = datetime.now(UTC)

_counts: Counter[CounterName] = Counter()
_lock = Lock()


def increment_count(name: CounterName, count: int = 1) -> None:
    with _lock:
        _counts[name] += count


def get_count(name: CounterName) -> int:
    return _counts[name]
