"""The server's in-memory episodes. Only the event loop accesses them, so they need no lock."""

import secrets
import time
from collections import OrderedDict
from collections.abc import Callable

from gridcore.errors import GridcoreError
from gridcore.microgrid.environment import EpisodeStateError, Microgrid

MAX_EPISODES = 10_000
# Finished episodes are retained until they expire. The limit on all episodes is `capacity` times this factor.
RETENTION_FACTOR = 20
IDLE_TIMEOUT_SECONDS = 1_800.0


class UnknownEpisodeError(GridcoreError):
    """An episode id was never issued, or has expired."""


class CapacityError(GridcoreError):
    """The store has reached its episode limit."""


class EpisodeStore:
    """Episodes by id, with at most `capacity` unfinished ones.

    An episode expires `idle_timeout_seconds` after its last access. The id None refers to the default
    episode, which never expires.
    """

    def __init__(
        self,
        capacity: int = MAX_EPISODES,
        idle_timeout_seconds: float = IDLE_TIMEOUT_SECONDS,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.capacity = capacity
        self.idle_timeout_seconds = idle_timeout_seconds
        self._clock = clock
        self._default_episode: Microgrid | None = None
        self._entries: OrderedDict[str, tuple[float, Microgrid]] = OrderedDict()
        """(last access time, episode) by id, least recently used first."""
        self._active_ids: set[str] = set()
        """All unfinished episodes, and those that finished since the last `_check_capacity`."""

    def get_episode(self, episode_id: str | None) -> Microgrid:
        """Return an episode and renew its expiry, or raise `UnknownEpisodeError` or `EpisodeStateError`."""
        if episode_id is None:
            if self._default_episode is None:
                raise EpisodeStateError.from_missing_reset()
            return self._default_episode
        self._remove_expired_episodes()
        if episode_id not in self._entries:
            raise UnknownEpisodeError(
                f'There is no episode {episode_id!r:.60}; it may have expired. Call reset with "new_episode": true.'
            )
        _, microgrid = self._entries[episode_id]
        self._store_episode(episode_id, microgrid)
        return microgrid

    def add_episode(self, microgrid: Microgrid) -> str:
        """Store `microgrid` under a new random id and return the id, or raise `CapacityError`."""
        self._remove_expired_episodes()
        self._check_capacity()
        episode_id = secrets.token_hex(16)
        self._store_episode(episode_id, microgrid)
        return episode_id

    def replace_episode(self, episode_id: str | None, microgrid: Microgrid) -> None:
        """Replace the default episode or an existing one, or raise `UnknownEpisodeError`."""
        if episode_id is None:
            self._default_episode = microgrid
        else:
            self.get_episode(episode_id)
            self._store_episode(episode_id, microgrid)

    def remove_episode(self, episode_id: str) -> None:
        """Remove an episode, if it exists."""
        self._entries.pop(episode_id, None)
        self._active_ids.discard(episode_id)

    def _store_episode(self, episode_id: str, microgrid: Microgrid) -> None:
        self._entries[episode_id] = self._clock(), microgrid
        self._entries.move_to_end(episode_id)
        self._active_ids.add(episode_id)

    def _remove_expired_episodes(self) -> None:
        cutoff = self._clock() - self.idle_timeout_seconds
        while self._entries and next(iter(self._entries.values()))[0] < cutoff:
            self.remove_episode(next(iter(self._entries)))

    def _check_capacity(self) -> None:
        """Raise `CapacityError` if a limit is reached. No episode is evicted before it expires."""
        if len(self._active_ids) >= self.capacity:
            for episode_id in list(self._active_ids):
                if (microgrid := self._entries[episode_id][1]).done:
                    microgrid.release_generator()
                    self._active_ids.remove(episode_id)
        for count, limit, kind in (
            (len(self._active_ids), self.capacity, "unfinished episodes"),
            (len(self._entries), self.capacity * RETENTION_FACTOR, "episodes"),
        ):
            if count >= limit:
                raise CapacityError(
                    f"The server is full, with {limit:,} {kind}. Try again later, or reset an "
                    "episode of yours by its episode_id."
                )
