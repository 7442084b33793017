import os
import signal
from pathlib import Path

import pytest

from warpmix import InputError
from warpmix.io.isolation import read_isolated


def misbehave(path):
    if path.name == "crashes":
        os.kill(os.getpid(), signal.SIGKILL)
    while path.name == "stalls":
        pass
    return {"sound": 1}[path.name]


@pytest.mark.parametrize("name", ["crashes", "stalls", "raises"])
def test_the_file_at_fault_is_named(name):
    assert read_isolated(misbehave, [Path("sound")] * 2) == [1, 1]
    with pytest.raises(InputError, match=f"^{name} cannot be read"):
        read_isolated(misbehave, [Path("sound"), Path(name), Path("sound")], seconds=0.1)
