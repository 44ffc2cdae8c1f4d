"""A daily token quota for one API key, enforced across threads, processes and restarts."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from gridcore.llm.errors import ModelSetupError, QuotaExceededError


@dataclass(frozen=True)
class TokenQuota:
    """A token counter per UTC day, stored in the SQLite database at `path`.

    A request's maximum cost is reserved before the request is sent, so a crash can only overcount.
    """

    path: Path
    tokens_per_day: int

    def reserve_tokens(self, tokens: int) -> str:
        """Reserve `tokens` and return the UTC date that they count toward, or raise `QuotaExceededError`."""
        day = _get_utc_date()
        with self._open_database() as connection:
            connection.execute("INSERT OR IGNORE INTO spent VALUES (?, 0)", (day,))
            updated_row_count = connection.execute(
                "UPDATE spent SET tokens = tokens + ? WHERE day = ? AND tokens + ? <= ?",
                (tokens, day, tokens, self.tokens_per_day),
            ).rowcount
        if not updated_row_count:
            raise QuotaExceededError(
                "The remaining daily token quota of the host's key is too small for another request. "
                "Use your own API key, or retry after midnight UTC."
            )
        return day

    def release_tokens(self, day: str, tokens: int) -> None:
        """Release `tokens` of a reservation. `day` is the date that `reserve_tokens` returned."""
        with self._open_database() as connection:
            connection.execute("UPDATE spent SET tokens = tokens - ? WHERE day = ?", (tokens, day))

    def get_remaining_tokens(self) -> int:
        with self._open_database() as connection:
            query = "SELECT total(tokens) FROM spent WHERE day = ?"
            (used_tokens,) = connection.execute(query, (_get_utc_date(),)).fetchone()
        return max(self.tokens_per_day - int(used_tokens), 0)

    @contextmanager
    def _open_database(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection in a transaction, and raise database errors as `ModelSetupError`."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=30)) as connection, connection:
                connection.execute("CREATE TABLE IF NOT EXISTS spent (day TEXT PRIMARY KEY, tokens)")
                yield connection
        except (OSError, sqlite3.Error) as error:
            raise ModelSetupError("The host's key is disabled: its token quota database cannot be updated.") from error


def _get_utc_date() -> str:
    return datetime.now(UTC).date().isoformat()
