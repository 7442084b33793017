"""Damaged, oversized and large files, and files that point elsewhere."""

import contextlib
import gzip
import struct
import tracemalloc
import zipfile

import h5py
import nibabel
import numpy as np
import pytest
import scipy.io
import tifffile
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from warpmix import InputError, lazy, read_cube, read_images
from warpmix.io import guards
from warpmix.io.formats import file_array as stored
from warpmix.io.read.class_tables import read_classes
from warpmix.io.read.cube_maps import read_map

CUBE = np.random.default_rng(0).integers(0, 256, (8, 8, 5)).astype(np.float32)
IMAGES = CUBE.T.astype(np.uint8)


def save_hdf5(path, array, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=array, **options)


SAMPLES = {
    "a.hdr": (
        read_cube,
        lambda w, p: w.envi(p, CUBE, extra="bbl = {1,1,0,1,1}\nmap info = {UTM,1,1,5,5,2,2}"),
    ),
    "a.fsm": (read_cube, lambda w, p: w.fsm(p, CUBE[:2, :3])),
    "a.wdf": (read_cube, lambda w, p: w.wdf(p, CUBE[:2, :3])),
    "a.map": (read_cube, lambda w, p: w.omnic(p, CUBE[:2, :3])),
    "a.dmt": (read_cube, lambda w, p: w.agilent(p, CUBE)),
    "a.csv": (read_cube, lambda w, p: w.table(p, CUBE[:3, :3])),
    "a.npy": (read_cube, lambda w, p: np.save(p, CUBE)),
    "a.npz": (read_cube, lambda w, p: np.savez_compressed(p, CUBE)),
    "a.mat": (read_cube, lambda w, p: scipy.io.savemat(p, {"s": {"c": CUBE[:2, :2]}})),
    "a.tif": (read_cube, lambda w, p: tifffile.imwrite(p, IMAGES)),
    "a-idx3-ubyte": (read_images, lambda w, p: w.idx(p, IMAGES[:1])),
    "a-idx3-ubyte.gz": (read_images, lambda w, p: w.idx(p, IMAGES)),
    "a.png": (read_images, lambda w, p: Image.fromarray(IMAGES[0]).save(p)),
    "a.ppm": (read_images, lambda w, p: p.write_bytes(b"P6 8 8 65535\n" + bytes(range(192)) * 2)),
    "a.jpg": (read_images, lambda w, p: Image.fromarray(IMAGES[0]).save(p)),
    "a.nii": (read_images, lambda w, p: nibabel.save(nibabel.Nifti1Image(IMAGES[0], np.eye(4)), p)),
    "mask.txt": (lambda p: read_map(p, (8, 8)), lambda w, p: np.savetxt(p, IMAGES[0], "%d")),
    "classes.csv": (
        lambda p: read_classes(p, ["a", "b"]),
        lambda w, p: p.write_text("file,class\na,x\nb,y\n"),
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused_clearly_and_never_changed(tmp_path, write, name):
    (read, make), path = SAMPLES[name], tmp_path / name
    make(write, path)
    intact = path.read_bytes()
    read(path)
    places = st.integers(0, len(intact) - 1)

    @settings(derandomize=True, deadline=None, max_examples=40)
    @given(st.lists(st.tuples(places, st.binary(min_size=1, max_size=4)), max_size=3), st.none() | places)
    def check(changes, length):
        damaged = bytearray(intact)
        for place, new in changes:
            damaged[place : place + len(new)] = new
        path.write_bytes(damaged[:length])
        try:
            assert np.size(read(path))
        except InputError as error:
            assert name in str(error) and "; " in str(error) and "\n" not in str(error)
        assert path.read_bytes() == damaged[:length]

    check()


@pytest.mark.parametrize("read", [read_cube, read_images])
def test_pickles_are_never_loaded(tmp_path, read):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "loaded"), "w")

    objects = np.full((5, 5, 5), Marker())
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", objects)
    np.savez(tmp_path / "b.npz", IMAGES, labels=objects[0, 0])
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match="pickled"):
            read(tmp_path / name)
    assert_array_equal(read(tmp_path / "b.npz"), IMAGES)
    assert not (tmp_path / "loaded").exists()


@pytest.mark.parametrize("name", ["a.h5", "a.nc"])
@pytest.mark.parametrize("kind", ["link", "link through a soft link", "storage", "virtual"])
def test_hdf5_is_never_followed_into_other_files(tmp_path, name, kind):
    other = str(tmp_path / "other.h5")
    save_hdf5(other, CUBE)
    with h5py.File(tmp_path / name, "w") as file:
        if kind == "storage":
            file.create_dataset("data", (4, 4, 4), "u1", external=other)
        elif kind == "virtual":
            layout = h5py.VirtualLayout(CUBE.shape, "f4")
            layout[:] = h5py.VirtualSource(other, "data", CUBE.shape)
            file.create_virtual_dataset("data", layout)
        else:
            file["link"] = h5py.ExternalLink(other, "/")
            file["data"] = h5py.SoftLink("/link/data" if "soft" in kind else "/data")
    with pytest.raises(InputError, match=r"other files.*other\.h5"):
        read_cube(tmp_path / name)


@contextlib.contextmanager
def taking_at_most(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def test_sizes_are_refused_from_the_header(tmp_path, write):
    write.envi(tmp_path / "a.hdr", CUBE, extra="lines = 900000\nsamples = 900000")
    save_hdf5(tmp_path / "a.h5", None, shape=(10**5, 10**5, 10), dtype="f4", chunks=(9, 9, 9))
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("a.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"shape": (5000, 5000, 500), "descr": "<f4", "fortran_order": False}
        )
    (tmp_path / "a-idx3-ubyte").write_bytes(struct.pack(">HBB3I", 0, 8, 3, 4_000_000, 28, 28))
    (tmp_path / "a.pgm").write_bytes(b"P5 90000 90000 255\n")
    for name in ("a.hdr", "a.h5", "a.npz", "a-idx3-ubyte", "a.pgm"):
        with taking_at_most(20), pytest.raises(InputError, match=r"limit|calls for"):
            (read_images if name in ("a-idx3-ubyte", "a.pgm") else read_cube)(tmp_path / name)


def test_text_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(guards, "TEXT_BYTES", guards.TEXT_BYTES._replace(most=10**7))
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1," * 10**7, 1))
    with taking_at_most(5), pytest.raises(InputError, match="limit"):
        read_cube(tmp_path / "a.csv.gz")


LARGE = {
    "bip.hdr": lambda w, p, c: w.envi(p, c, "bip"),
    "bil.hdr": lambda w, p, c: w.envi(p, c, "bil"),
    "bsq.hdr": lambda w, p, c: w.envi(p, c, "bsq"),
    "c.npy": lambda w, p, c: np.save(p, c),
    "fortran.npy": lambda w, p, c: np.save(p, np.asfortranarray(c)),
    "a.nc": lambda w, p, c: xr.DataArray(c.T, dims=("band", "x", "y")).to_netcdf(p),
    "a.h5": lambda w, p, c: save_hdf5(p, c, chunks=(200, 128, 1)),
    "a.tif": lambda w, p, c: tifffile.imwrite(p, c.transpose(2, 0, 1)),
    "a.dmt": lambda w, p, c: w.agilent(p, c, side=8),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_cube_is_read_a_block_at_a_time(tmp_path, write, monkeypatch, name):
    cube = np.random.default_rng(0).random((200, 128, 60), np.float32)
    LARGE[name](write, tmp_path / name, cube)
    for module, constant, value in (
        (stored, "LOADED_VALUES", 0),
        (stored, "SLAB_VALUES", 2**17),
        (lazy, "BLOCK_VALUES", 2**15),
    ):
        monkeypatch.setattr(module, constant, value)
    read = read_cube(tmp_path / name)
    with taking_at_most(cube.nbytes / 3e6):
        assert all(np.array_equal(read[rows].values, cube[rows]) for rows in lazy.row_blocks(cube.shape))
    assert_array_equal(read[150:3:-7, 5], cube[150:3:-7, 5])


def test_matlab_complex_values_are_refused(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"field": 1j * CUBE})
    with pytest.raises(InputError, match="complex"):
        read_cube(tmp_path / "a.mat")
