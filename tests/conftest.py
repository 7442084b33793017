import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def format_1(tmp_path):
    """What warpmix 0.1.0 wrote for the project of `tests/workflow`, with its figures and pages emptied.

    Beside `results/` lie two results of `method: paper`, and in `expected.npz` what 0.1.0 got from all four.
    """
    with tarfile.open(Path(__file__).parent / "released/format_1.tar.xz") as archive:
        archive.extractall(tmp_path / "format 1", filter="data")
    return tmp_path / "format 1"
