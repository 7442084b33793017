"""Bytes, from a file that may be compressed, and the text that they hold."""

import bz2
import gzip
import lzma
import zipfile
from pathlib import Path
from typing import IO, Any

from warpmix.errors import InputError
from warpmix.io import guards

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_FIRST_VALID: dict[str, Any] = {"steps": 1, "chunk_size": 0, "preemptive_behaviour": False}
"""With no sample to judge, the first encoding that is valid wins. Judged as prose, tables mislead it."""


def open_bytes(path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix != ".zip":
        openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
        return openers.get(suffix, open)(path, "rb")
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
        if len(names) != 1:
            raise InputError(f"the archive holds {len(names)} files; unpack it and give one")
        return archive.open(names[0])


def read_text(path: Path) -> str:
    """In Unicode or the Western encoding of Windows, with newlines for line ends."""
    from charset_normalizer import from_bytes

    with open_bytes(path) as file:
        file.seek(guards.TEXT_BYTES.most)  # Seeking unpacks without keeping anything.
        guards.TEXT_BYTES.check(guards.TEXT_BYTES.most + len(file.read(1)))
        file.seek(0)
        text = str(from_bytes(file.read(), cp_isolation=_ENCODINGS, **_FIRST_VALID).best()).rstrip("\0")
    if "\0" in text:
        raise InputError("this is not text; save it as UTF-8 or, if it is ENVI data, put its .hdr beside it")
    return text.replace("\r\n", "\n").replace("\r", "\n")
