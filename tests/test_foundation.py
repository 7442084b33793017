"""Lazy arrays, threads, code digests, the store, and the direction of imports."""

import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices

from warpmix import InputError, lazy
from warpmix.digests import PACKAGE, imported_files
from warpmix.io import results as store
from warpmix.parallel import map_threads

VALUES = np.arange(7 * 3 * 4.0).reshape(7, 3, 4)
MAY_IMPORT = {
    "settings": set(),
    "warp": {"settings"},
    "mixture": {"settings"},
    "io": {"settings", "warp", "mixture"},
    "plots": {"settings", "warp", "mixture"},
}


def lazy_values():
    return xr.DataArray(
        lazy.lazy_variable(("y", "x", "band"), VALUES.shape, VALUES.dtype, VALUES.__getitem__)
    )


@settings(derandomize=True, deadline=None)
@given(basic_indices(VALUES.shape, allow_ellipsis=False).filter(lambda index: VALUES[index].size))
def test_a_lazy_array_is_indexed_like_a_real_one(index):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lazy, "BLOCK_VALUES", 30)
        np.testing.assert_array_equal(lazy_values()[index], VALUES[index])


def test_threads_keep_the_order_and_do_not_multiply(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    found = map_threads(lambda i: map_threads(lambda j: (i, j, threading.get_ident()), range(3)), range(8))
    assert [entry[:2] for row in found for entry in row] == [(i, j) for i in range(8) for j in range(3)]
    assert len({entry[2] for row in found for entry in row}) <= 2


def test_a_large_variable_is_stored_by_blocks(tmp_path, monkeypatch):
    for module in (lazy, store):
        monkeypatch.setattr(module, "BLOCK_VALUES", 30)
    result = lazy_values().assign_attrs(units="K").assign_coords(band=[4.0, 3, 2, 1]).to_dataset(name="cube")
    store.write_result(result, tmp_path / "cube.nc", {"seed": 3})
    stored = xr.load_dataset(tmp_path / "cube.nc")
    xr.testing.assert_identical(stored["cube"], result["cube"])
    assert stored.attrs["settings"] == '{"seed": 3}'


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "result.nc").write_text("old")
    with pytest.raises(OSError, match="full"), store.atomic(tmp_path / "result.nc") as scratch:
        scratch.write_text("half of the new")
        raise OSError("the disk is full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_newer_format_is_refused(tmp_path):
    xr.Dataset(attrs={"format_version": store.FORMAT_VERSION + 1}).to_netcdf(tmp_path / "new.nc")
    with pytest.raises(InputError, match="newer warpmix"):
        store.open_result(tmp_path / "new.nc")


def test_the_digest_sees_every_module_that_python_loads():
    script = Path(__file__).parents[1] / "scripts/select_model.py"
    imports = [line for line in script.read_text().splitlines() if line.startswith("from ")]
    code = "\n".join(
        [*imports, "import sys", "for m in sys.modules.values(): print(vars(m).get('__file__'))"]
    )
    files = map(Path, subprocess.check_output([sys.executable, "-c", code], text=True).splitlines())
    loaded = {file for file in files if file.is_relative_to(PACKAGE) and file.name != "__init__.py"}
    assert PACKAGE / "mixture/model/em.py" in loaded
    assert loaded <= imported_files(script)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_run_one_way(layer):
    reached = {file for module in (PACKAGE / layer).rglob("*.py") for file in imported_files(module)}
    layers = {file.relative_to(PACKAGE).parts[0] for file in reached if file.parent != PACKAGE}
    assert layers <= MAY_IMPORT[layer] | {layer, "_jit"}
