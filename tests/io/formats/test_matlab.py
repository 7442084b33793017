import contextlib
import struct

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from warpmix import InputError, read_cube
from warpmix.io.formats.matlab import read_matlab

NUMBERS = arrays.arrays(
    st.sampled_from(["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]),
    arrays.array_shapes(min_dims=2, max_dims=4, max_side=4),
)
OTHERS = st.sampled_from(["text", np.array([1, "a"], object), scipy.sparse.csc_array(np.eye(2))])
NAMES = st.text("abcXY", min_size=1, max_size=9)
FIELDS = st.recursive(NUMBERS | OTHERS, lambda inner: st.dictionaries(NAMES, inner, min_size=1), max_leaves=5)


def flattened(fields, prefix=""):
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray) and value.dtype != object:
            yield prefix + name, value


def test_every_real_array_that_scipy_saves_is_found(tmp_path):
    @settings(derandomize=True, deadline=None, max_examples=40)
    @given(st.dictionaries(NAMES, FIELDS, max_size=3), st.booleans())
    def check(variables, compresses):
        scipy.io.savemat(tmp_path / "a.mat", variables, do_compression=compresses)
        found = {array.name: array.read() for array in read_matlab(tmp_path / "a.mat") if array.is_numeric}
        np.testing.assert_equal(found, dict(flattened(variables)))

    check()


def test_big_endian_doubles_that_are_stored_as_short_integers(tmp_path, cube):
    def element(kind, data):
        return struct.pack(">II", kind, len(data)) + data + bytes(-len(data) % 8)

    flags = element(6, struct.pack(">II", 6, 0))
    name = struct.pack(">HH4s", 1, 1, b"a")
    values = element(3, (8 * cube).astype(">i2").tobytes("F"))
    matrix = element(14, flags + element(5, struct.pack(">3i", *cube.shape)) + name + values)
    (tmp_path / "a.mat").write_bytes(b"MATLAB 5.0".ljust(124) + b"\1\0MI" + matrix)
    assert_array_equal(read_cube(tmp_path / "a.mat"), scipy.io.loadmat(tmp_path / "a.mat")["a"])


def test_version_4(tmp_path, cube):
    scipy.io.savemat(tmp_path / "a.mat", {"Y": cube.T.reshape(6, -1), "nRow": 5, "nCol": 7}, format="4")
    assert_array_equal(read_cube(tmp_path / "a.mat"), cube)


@pytest.mark.parametrize("compresses", [False, True])
def test_damage_to_any_byte_is_refused_or_harmless(tmp_path, compresses):
    cube = np.arange(8.0).reshape(2, 2, 2)
    scipy.io.savemat(tmp_path / "a.mat", {"s": {"t": "ab", "c": cube}}, do_compression=compresses)
    intact = (tmp_path / "a.mat").read_bytes()
    for place in range(124, len(intact) - (0 if compresses else cube.nbytes)):
        (tmp_path / "a.mat").write_bytes(intact[:place] + bytes([intact[place] ^ 0x6B]) + intact[place + 1 :])
        with contextlib.suppress(InputError):
            assert_array_equal(read_cube(tmp_path / "a.mat"), cube)


def test_a_large_array_is_loaded_only_when_it_is_read(tmp_path, monkeypatch, cube):
    monkeypatch.setattr("warpmix.io.formats.matlab._FEW_VALUES", 10)
    scipy.io.savemat(tmp_path / "a.mat", {"cube": cube, "mask": cube > 99, "field": 1j * cube})
    assert_array_equal(read_cube(tmp_path / "a.mat", variable="cube"), cube)
    assert_array_equal(read_cube(tmp_path / "a.mat", variable="mask"), cube > 99)
    with pytest.raises(InputError, match="field is complex"):
        read_cube(tmp_path / "a.mat", variable="field")
