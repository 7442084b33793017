"""A source is known by what it holds, wherever it lies."""

import os
import shutil
from unittest import mock

import pytest

from warpmix import InputError
from warpmix.pipeline.records import contents
from warpmix.pipeline.records.ledger import Ledger
from warpmix.pipeline.records.origins import refuse_another_origin, remember_origin
from warpmix.pipeline.records.sources import fingerprint


def photos(folder, first=0, count=4):
    (folder / "a").mkdir(parents=True, exist_ok=True)
    for number in range(first, first + count):
        (folder / "a" / f"{number}.png").write_bytes(b"picture %d" % number)
    return str(folder)


def test_a_fingerprint_is_of_contents_and_relative_paths(tmp_path):
    original = fingerprint(photos(tmp_path / "photos"))
    assert fingerprint(photos(tmp_path / "elsewhere/renamed")) == original
    (tmp_path / "photos/a").rename(tmp_path / "photos/b")
    assert fingerprint(str(tmp_path / "photos")) != original


def test_a_large_file_is_hashed_once_and_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(contents, "CLOCK_TICK", 0)
    monkeypatch.setattr(contents, "digest_of_file", hashing := mock.Mock(wraps=contents.digest_of_file))
    (scan := tmp_path / "scan.npy").write_bytes(bytes(2**21))
    first = fingerprint(str(scan))
    assert fingerprint(str(scan)) == first
    assert hashing.call_count == 1

    before = scan.stat()
    while scan.stat().st_ctime_ns == before.st_ctime_ns:
        scan.write_bytes(b"1" * 2**21)
    os.utime(scan, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fingerprint(str(scan)) != first


@pytest.fixture
def ledger(tmp_path):
    ledger = Ledger(tmp_path / "project/results/photos")
    remember_origin(ledger, [photos(tmp_path / "project/photos")])
    (ledger.folder / "report.html").touch()
    return ledger


def test_one_s_own_source_may_be_edited_moved_or_copied(ledger, tmp_path):
    refuse_another_origin(ledger, [photos(tmp_path / "a copy")])
    shutil.copytree(tmp_path / "project", tmp_path / "twin")
    refuse_another_origin(
        Ledger(tmp_path / "twin/results/photos"), [photos(tmp_path / "twin/photos", 10, 20)]
    )
    shutil.rmtree(tmp_path / "project/photos")
    refuse_another_origin(ledger, [photos(tmp_path / "moved and edited", 1, 9)])
    refuse_another_origin(ledger, [photos(tmp_path / "project/photos", 20)])


@pytest.mark.parametrize("has_moved", [False, True])
def test_another_source_is_refused(ledger, tmp_path, has_moved):
    if has_moved:
        (tmp_path / "project/photos").rename(tmp_path / "archive")
    for other in (photos(tmp_path / "friday/photos", 3), "example:faces"):
        with pytest.raises(InputError, match=r"holds the results of .*project/photos"):
            refuse_another_origin(ledger, [other])


def test_the_source_of_results_of_0_1_0_is_known(format_1, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ledger = Ledger(format_1 / "results/shapes")
    refuse_another_origin(ledger, [photos(tmp_path / "my data/shapes")])
    with pytest.raises(InputError, match="holds the results of"):
        refuse_another_origin(ledger, [photos(tmp_path / "others", 10)])
