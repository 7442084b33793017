"""Long work shows a bar to whoever watches, and a log stays quiet."""

import io
import sys
import time

import pytest

from warpmix import progress
from warpmix.parallel import map_threads


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_stage_of_short_loops_shows_a_bar_in_a_terminal_alone(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.6)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for doing in ("reading", "matching", "averaging"):
        assert map_threads(lambda number: time.sleep(0.1) or number, range(4), doing) == [0, 1, 2, 3]
    assert ("averaging" in stream.getvalue()) == is_terminal
