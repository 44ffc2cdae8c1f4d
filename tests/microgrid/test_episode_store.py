import pytest

from gridcore.microgrid import Microgrid, play
from gridcore.microgrid.service.episode_store import RETENTION_FACTOR, CapacityError, EpisodeStore, UnknownEpisodeError


def test_only_idle_episodes_expire():
    now = 0
    store = EpisodeStore(idle_timeout_seconds=10, clock=lambda: now)
    active_id, idle_id = store.add_episode(Microgrid(seed=1)), store.add_episode(Microgrid(seed=2))
    store.replace_episode(None, Microgrid(seed=3))
    now = 8
    store.get_episode(active_id)
    now = 16
    assert (store.get_episode(active_id).seed, store.get_episode(None).seed) == (1, 3)
    with pytest.raises(UnknownEpisodeError, match="expired"):
        store.get_episode(idle_id)


def test_full_store_evicts_no_episode_before_it_expires():
    now = 0
    store = EpisodeStore(capacity=2, idle_timeout_seconds=10, clock=lambda: now)
    episode = play("load_balance", "rule", 0)
    finished_ids = [store.add_episode(episode.restore_environment()) for _ in range(2 * RETENTION_FACTOR)]
    with pytest.raises(CapacityError, match="40 episodes"):
        store.add_episode(Microgrid())
    assert {store.get_episode(episode_id).score for episode_id in finished_ids} == {episode.score}
    now = 11
    unfinished_ids = [store.add_episode(Microgrid(seed=seed)) for seed in (1, 2)]
    with pytest.raises(CapacityError, match="2 unfinished"):
        store.add_episode(Microgrid())
    assert [store.get_episode(episode_id).seed for episode_id in unfinished_ids] == [1, 2]
