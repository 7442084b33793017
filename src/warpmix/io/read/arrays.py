"""The arrays in a file of any format but text. A format's library is imported when it is met."""

from pathlib import Path

from warpmix.errors import InputError
from warpmix.io.formats.file_array import Stored
from warpmix.io.sources import format_of


def read_arrays(path: Path, accepted: str) -> list[Stored]:
    """`accepted` tells a user whose file is in no such format what to give instead."""
    match format_of(path):
        case "picture":
            from warpmix.io.formats.imaging.pictures import read_picture as read
        case "tiff":
            from warpmix.io.formats.imaging.tiff import read_tiff as read
        case "nifti":
            from warpmix.io.formats.imaging.nifti import read_nifti as read
        case "nrrd" | "metaimage" | "dicom":
            from warpmix.io.formats.imaging.itk import read_itk as read
        case "idx":
            from warpmix.io.formats.imaging.idx import read_idx as read
        case "npy":
            from warpmix.io.formats.numpy_files import read_npy as read
        case "npz":
            from warpmix.io.formats.numpy_files import read_npz as read
        case "netcdf":
            from warpmix.io.formats.netcdf import read_netcdf as read
        case "hdf5":
            from warpmix.io.formats.hdf5 import read_hdf5 as read
        case "matlab":
            from warpmix.io.formats.matlab import read_matlab as read
        case "envi":
            from warpmix.io.formats.envi import read_envi as read
        case "microscope":
            from warpmix.io.formats.instruments.microscopes import read_microscope as read
        case "imzml":
            from warpmix.io.formats.instruments.imzml import read_imzml as read
        case "renishaw" | "agilent" | "omnic" | "perkin_elmer" as vendor:
            from warpmix.io.formats.instruments.vendors import READERS

            return [READERS[vendor](path)]
        case _:
            raise InputError(f"this format is not known here; give {accepted}")
    return read(path)
