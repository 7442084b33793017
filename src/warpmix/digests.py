"""Digests of the package's code, so that nothing cached outlives the code that made it."""

import hashlib
import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent
WORKFLOW = PACKAGE.parents[1] if PACKAGE.parent.name == "src" else PACKAGE / "bundled"
"""A checkout has the workflow at its root; a wheel carries it inside the package."""
_IMPORT = re.compile(r"^\s*(?:from|import) warpmix\.?([\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


def imported_files(start: Path) -> set[Path]:
    """`start` and the modules of the package that it imports, directly or not, lazily or not."""
    found, pending = {start}, [start]
    while pending:
        new = _direct_imports(pending.pop()) - found
        found |= new
        pending += new
    return found


def digest(files: Iterable[Path]) -> str:
    """Depends on the files' contents, not on where they are installed."""
    return hashlib.sha256(b"".join(sorted(source(file).encode() for file in files))).hexdigest()[:16]


@cache
def code_digest(script: Path) -> str:
    """Covers the modules that `script` imports, and the page templates and styles that lie beside them."""
    modules = imported_files(script)
    folders = {module.parent for module in modules if PACKAGE in module.parent.parents}
    return digest(modules.union(*map(_assets, folders)))


@cache
def source(file: Path) -> str:
    return file.read_text(encoding="utf-8")


@cache
def _direct_imports(file: Path) -> frozenset[Path]:
    candidates = []
    for module, names in _IMPORT.findall(source(file)):
        path = PACKAGE.joinpath(*module.split("."))
        candidates += [path.with_suffix(".py"), *(path / f"{name}.py" for name in re.findall(r"\w+", names))]
    return frozenset(path for path in candidates if path.is_file())


@cache
def _assets(folder: Path) -> frozenset[Path]:
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return frozenset(file for file in files if ".py" not in file.name and not file.name.startswith("."))
