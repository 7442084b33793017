"""warpmix replaces and removes only what it wrote."""

import errno
import fcntl
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warpmix import InputError
from warpmix.pipeline.records.ledger import Ledger, Record
from warpmix.pipeline.records.locks import hold_lock

NAMES = ["a.nc", "exports/a.csv", "exports/deep/a.tif"]
names, jobs = st.sampled_from(NAMES), st.sampled_from("xy")
ACTIONS = st.one_of(
    st.tuples(st.just("write"), jobs, st.sets(names), st.none() | st.integers(0, 1)),
    st.tuples(st.just("plant"), names),
    st.tuples(st.just("discard"), jobs),
)


def visible(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and ".warpmix" not in file.parts)
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def put(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def write(ledger, job, files, moves_until_killed=None):
    real, moves = shutil.move, []

    def move(*paths):
        if len(moves) == moves_until_killed:
            raise KeyboardInterrupt
        moves.append(real(*paths))

    with ledger.staging(job) as staged, mock.patch("shutil.move", move):
        for name, content in files.items():
            put(staged / name, content)
        ledger.commit(job, Record("key"), staged)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(ACTIONS, max_size=8))
def test_any_history_keeps_the_user_s_files_and_leaves_none_of_ours(actions):
    with tempfile.TemporaryDirectory() as folder:
        ledger, mine = Ledger(Path(folder)), {}
        for number, (action, *arguments) in enumerate(actions):
            content, before = b"%d" % number, visible(ledger.folder)
            if action == "plant":
                put(ledger.folder / arguments[0], content)
                mine[arguments[0]] = content
            elif action == "discard":
                ledger.discard({arguments[0]: ledger.record(arguments[0]).key})
            else:
                job, written, moves = arguments
                try:
                    write(ledger, job, dict.fromkeys(written, content), moves)
                    assert all(visible(ledger.folder)[name] == content for name in written)
                except InputError:
                    assert written & mine.keys()
                    assert visible(ledger.folder) == before
                except KeyboardInterrupt:
                    assert not ledger.record(job).key
            assert mine.items() <= visible(ledger.folder).items()
        ledger.discard({job: record.key for job, record in ledger.records().items()})
        assert visible(ledger.folder) == mine


def test_a_job_that_a_later_run_took_over_commits_nothing(tmp_path):
    ledger = Ledger(tmp_path)
    with ledger.staging("fit") as earlier:
        write(ledger, "fit", {"a.nc": b"new"})
        put(earlier / "a.nc", b"old")
        with pytest.raises(InputError, match="taken over"):
            ledger.commit("fit", Record("old key"), earlier)
    assert visible(tmp_path) == {"a.nc": b"new"}


def test_a_link_is_never_ours(tmp_path):
    ledger = Ledger(tmp_path / "results")
    write(ledger, "fit", {"a.nc": b"old"})
    (ledger.folder / "a.nc").rename(tmp_path / "kept.nc")
    (ledger.folder / "a.nc").symlink_to(tmp_path / "kept.nc")
    with pytest.raises(InputError, match="has changed since"):
        write(ledger, "fit", {"a.nc": b"new"})


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524])
def test_a_file_system_without_locks_works(tmp_path, monkeypatch, code):
    monkeypatch.setattr(fcntl, "flock", mock.Mock(side_effect=OSError(code, "no locks")))
    assert hold_lock(tmp_path / ".lock")
    write(Ledger(tmp_path / "results"), "fit", {"a.nc": b"new"})
    assert visible(tmp_path / "results") == {"a.nc": b"new"}


@pytest.mark.parametrize("name", ["shapes", "scan"])
def test_exactly_the_files_of_0_1_0_are_recognised(format_1, name):
    ledger = Ledger(format_1 / "results" / name)
    others = ["figures/poster.png", "exports/notes.csv", "exports/aligned/mine.tif", "mine.nc", "logs/my.log"]
    mine = dict.fromkeys([*others, "report.html", "config.yaml", "parts/mine-1.nc"], b"mine")
    for file, content in mine.items():
        put(ledger.folder / file, content)
    ledger.discard(dict.fromkeys(ledger.records(), ""))
    assert visible(ledger.folder) == mine
