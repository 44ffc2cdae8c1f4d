import os
import subprocess
import sys
import threading
import time

import pytest

from gridcore._utils.files import write_file
from gridcore.errors import GridcoreError, InputError
from gridcore.ui.storage import file_store, rate_limits, trash, visitor
from gridcore.ui.storage.file_store import FileStore

NOTE_STORE = FileStore("notes", "note")


@pytest.fixture
def switch_visitor(shared_server, monkeypatch):
    def set_visitor_id(name):
        monkeypatch.setattr(visitor, "get_visitor_id", lambda: name)

    set_visitor_id("ann")
    return set_visitor_id


def test_local_save_is_plain_file_and_overwrites_nothing(tmp_path):
    first, second = NOTE_STORE.save_file(b"1", "../storm: 1"), NOTE_STORE.save_file(b"2", "../storm: 1")
    assert (NOTE_STORE.read_bytes(first), NOTE_STORE.read_bytes(second)) == (b"1", b"2")
    assert NOTE_STORE.get_path(first) == tmp_path / "home" / "notes" / f"storm-1.{first}.json"
    assert [entry.title for entry in NOTE_STORE.list_entries()] == ["../storm: 1"] * 2


def test_saving_again_restores_externally_deleted_file():
    key = NOTE_STORE.save_file(b"1", "a")
    NOTE_STORE.get_path(key).unlink()
    assert NOTE_STORE.list_entries() == []
    assert NOTE_STORE.read_bytes(NOTE_STORE.save_file(b"1", "a")) == b"1"


def test_visitors_cannot_list_read_or_remove_each_others_files(switch_visitor):
    key = NOTE_STORE.save_file(b"private", "mine")
    switch_visitor("bob")
    assert NOTE_STORE.list_entries() == []
    with pytest.raises(InputError, match="not among yours"):
        NOTE_STORE.read_bytes(key)
    NOTE_STORE.remove_file(key)
    NOTE_STORE.save_file(b"other", "mine", key=key)
    switch_visitor("ann")
    assert NOTE_STORE.read_bytes(key) == b"private"


@pytest.mark.parametrize("key", ["", ".", "../../ann/notes/.labels/{}", "{}\n", "{}.json", "\0"])
def test_key_is_never_used_as_path(switch_visitor, key):
    valid_key = NOTE_STORE.save_file(b"private", "mine")
    switch_visitor("bob")
    NOTE_STORE.save_file(b"own", "own")
    with pytest.raises(InputError, match="not among yours"):
        NOTE_STORE.read_bytes(key.format(valid_key))


def test_visitor_quota_is_per_visitor_and_freed_by_deletion(switch_visitor, monkeypatch):
    monkeypatch.setattr(file_store, "MAX_VISITOR_BYTES", 100_000)
    key = NOTE_STORE.save_file(b"a" * 60_000, "a")
    with pytest.raises(InputError, match="are full"):
        NOTE_STORE.save_file(b"b" * 60_000, "b")
    assert [entry.title for entry in NOTE_STORE.list_entries()] == ["a"]
    switch_visitor("bob")
    NOTE_STORE.save_file(b"b" * 60_000, "b")
    switch_visitor("ann")
    NOTE_STORE.remove_file(key)
    NOTE_STORE.save_file(b"b" * 60_000, "b")


def test_server_quota_applies_across_visitors(switch_visitor, monkeypatch):
    monkeypatch.setattr(file_store, "MAX_SERVER_BYTES", 100_000)
    file_store.delete_expired_files()
    NOTE_STORE.save_file(b"a" * 60_000, "a")
    switch_visitor("bob")
    with pytest.raises(InputError, match="no storage space left"):
        NOTE_STORE.save_file(b"b" * 60_000, "b")


def test_max_entries_evicts_oldest_files():
    store = FileStore("scratch", "file", max_entries=3)
    for index in range(6):
        key = store.save_file(bytes([index]), str(index))
        os.utime(store.get_path(key).parent / ".labels" / f"{key}.json", (index, index))
    assert [entry.title for entry in store.list_entries()] == ["5", "4", "3"]


def test_only_inactive_visitors_expire(switch_visitor):
    NOTE_STORE.save_file(b"old", "old")
    expired_time = time.time() - visitor.EXPIRY_SECONDS - 60
    os.utime(visitor.get_visitor_directory(), (expired_time, expired_time))
    switch_visitor("bob")
    key = NOTE_STORE.save_file(b"new", "new")
    file_store.delete_expired_files()
    assert NOTE_STORE.read_bytes(key) == b"new"
    switch_visitor("ann")
    assert not visitor.get_visitor_directory().exists()


def test_interrupted_save_is_not_listed_and_leaves_other_files_intact(monkeypatch):
    key = NOTE_STORE.save_file(b"whole", "earlier")

    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        NOTE_STORE.save_file(b"half", "later")
    assert [entry.title for entry in NOTE_STORE.list_entries()] == ["earlier"]
    assert NOTE_STORE.read_bytes(key) == b"whole"


def test_process_killed_while_saving_leaves_only_complete_files():
    script = """
from itertools import count
from gridcore.ui.storage.file_store import FileStore
for n in count():
    FileStore("notes", "note").save_file(b"%06d" % n * 200_000, "again", key=f"{n:016x}")
    print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        for _ in range(5):
            process.stdout.readline()
        process.kill()
    keys = [entry.key for entry in NOTE_STORE.list_entries()]
    assert len(keys) >= 5
    assert all(NOTE_STORE.read_bytes(key) == b"%06d" % int(key, 16) * 200_000 for key in keys)


def test_job_slots_are_limited_per_visitor_and_per_server(switch_visitor, monkeypatch):
    monkeypatch.setattr(rate_limits, "SLOT_TIMEOUT_SECONDS", 0.01)

    def can_acquire_slot(name):
        """Try to acquire a slot from another thread, as another tab would."""
        switch_visitor(name)
        work, outcome = rate_limits.defer_with_job_slot(lambda: b"done"), []

        def run_job():
            try:
                outcome.append(work())
            except GridcoreError as error:
                outcome.append(str(error))

        thread = threading.Thread(target=run_job)
        thread.start()
        thread.join()
        return outcome == [b"done"]

    with rate_limits.acquire_job_slot(), rate_limits.acquire_job_slot():
        assert not can_acquire_slot("ann")
        assert can_acquire_slot("bob")
        with rate_limits.acquire_job_slot():
            assert not can_acquire_slot("cat")
    assert can_acquire_slot("ann")


def test_quotas_apply_only_to_shared_server(monkeypatch):
    rate_limits.check_quota(11, 10, "runs")
    monkeypatch.setenv(visitor.PROXY_VARIABLE, "1")
    rate_limits.check_quota(10, 10, "runs")
    with pytest.raises(InputError, match="allows 10 runs, and that needs 11"):
        rate_limits.check_quota(11, 10, "runs")


def test_equal_data_with_different_titles_gets_different_keys():
    keys = [NOTE_STORE.save_file(b"same", title) for title in ("Class A", "Class B", "Class A", "Class B")]
    assert keys[:2] == keys[2:]
    assert {entry.title for entry in NOTE_STORE.list_entries()} == {"Class A", "Class B"}


def test_trashed_evaluation_is_restored_with_its_run_directory():
    store = FileStore("evaluations", "evaluation")
    key = store.save_file(b"results", "llm results", choice="count=2")
    run_file = write_file(visitor.get_visitor_directory() / "evaluation-runs" / key / "run.json", b"trace")
    entry = store.get_entry(key)
    for _ in range(2):
        store.move_to_trash(key)
    assert not store.list_entries() and not run_file.exists()
    [item] = trash.list_items()
    for _ in range(2):
        trash.restore_item(item)
    assert (store.list_entries(), store.read_bytes(key), run_file.read_bytes()) == ([entry], b"results", b"trace")
    assert not trash.list_items()


def test_expired_trash_is_emptied(monkeypatch):
    NOTE_STORE.move_to_trash(NOTE_STORE.save_file(b"1", "a"))
    file_store.delete_expired_files()
    assert len(trash.list_items()) == 1
    monkeypatch.setattr(trash, "RETENTION_MINUTES", 0)
    file_store.delete_expired_files()
    assert not trash.list_items()


def test_trash_is_emptied_when_save_would_exceed_quota(switch_visitor, monkeypatch):
    monkeypatch.setattr(file_store, "MAX_VISITOR_BYTES", 100_000)
    NOTE_STORE.move_to_trash(NOTE_STORE.save_file(b"a" * 60_000, "a"))
    assert NOTE_STORE.read_bytes(NOTE_STORE.save_file(b"b" * 60_000, "b")) == b"b" * 60_000
    assert not trash.list_items()
