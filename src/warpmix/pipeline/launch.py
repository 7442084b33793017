"""Start the bundled workflow, for the command line."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

import yaml
from platformdirs import user_cache_path

from warpmix.digests import PACKAGE
from warpmix.errors import InputError
from warpmix.io.sources import source_files
from warpmix.pipeline.lifecycle import LOCK_FILE, PREFIX, findings
from warpmix.pipeline.provenance import check_sources
from warpmix.settings.config import Config

# A wheel carries the workflow inside the package; a checkout has it at its root.
WORKFLOW = PACKAGE.parents[1] if PACKAGE.parent.name == "src" else PACKAGE / "bundled"
HEADER = "# Written by the warpmix command.\n"


def run_snakemake(options: Sequence[str]) -> NoReturn:
    """Become Snakemake, on all cores unless the options say where to run."""
    is_placed = any(option.split("=")[0] in ("--profile", "--executor", "-e") for option in options)
    _provide_cache(Path.cwd())
    os.execv(sys.executable, _command([*([] if is_placed else ["--cores=all"]), *options]))


def run_on_dataset(dataset: dict[str, Any], output: Path, options: Sequence[str]) -> int:
    """Run one data set into `output`, showing the steps and then what was found."""
    config = {"datasets": [dataset], "pathvars": {"results": "."}}
    check_sources(Config.parse(config), output)
    configfile = _write_config(config, output.resolve(), dataset["name"])
    _provide_cache(output.resolve())
    command = _command(["--configfile", str(configfile), "--directory", str(output), "--nocolor", *options])
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, **pipes, encoding="utf-8", errors="replace") as snakemake:
        hidden = _show_progress(snakemake.stdout or ())
    if snakemake.returncode:
        sys.stderr.write(hidden)
        return 1
    print(findings(output, [dataset["name"]]))
    return 0


def _command(options: Sequence[str]) -> list[str]:
    options = [
        _profile(option) if before == "--profile" else option for before, option in pairwise(["", *options])
    ]
    return [
        sys.executable,
        "-m",
        "warpmix.pipeline.quick_snakemake",
        "--snakefile",
        str(WORKFLOW / "Snakefile"),
        *options,
    ]


def _provide_cache(folder: Path) -> None:
    """Snakemake and the kernels need a cache. Without a writable home, it goes beside the results."""
    usual = user_cache_path()
    if not os.access(next(path for path in (usual, *usual.parents) if os.access(path, os.F_OK)), os.W_OK):
        os.environ["XDG_CACHE_HOME"] = str(folder / ".snakemake" / "cache")


def _profile(name: str) -> str:
    """The user's own folder if there is one, or else a bundled profile."""
    found = (folder for folder in (Path(name), WORKFLOW / "profiles" / Path(name).name) if folder.exists())
    return str(next((folder.resolve() for folder in found), name))


def _write_config(config: dict[str, Any], output: Path, name: str) -> Path:
    """The config also marks the folder as ours: no other file or source's result is overwritten."""
    configfile = output / name / "config.yaml"
    if configfile.exists():
        is_taken = not configfile.read_bytes().startswith(HEADER.encode())
    else:
        is_taken = any(configfile.parent.glob("*")) and not (output / LOCK_FILE).exists()
    if is_taken:
        raise InputError(f"{configfile.parent} holds other files; choose another --output or --name")
    if (output / "report.html").exists() and not (output / LOCK_FILE).exists():
        raise InputError(f"{output} has a report.html that warpmix did not write; choose another --output")
    if configfile.exists() and configfile.with_name("summary.json").exists():
        earlier, source = _source(yaml.safe_load(configfile.read_bytes())), _source(config)
        if Path(earlier).exists() and _files(earlier) != _files(source):
            raise InputError(f"{configfile.parent} holds the results of {earlier}; choose another --name")
    configfile.parent.mkdir(parents=True, exist_ok=True)
    configfile.write_text(
        HEADER + yaml.safe_dump(config, sort_keys=False, allow_unicode=True), encoding="utf-8"
    )
    return configfile


def _source(config: dict[str, Any]) -> str:
    (dataset,) = config["datasets"]
    return dataset.get("images") or dataset["cube"]


def _files(source: str) -> set[Path]:
    return {file.resolve() for file in source_files(source)}


def _show_progress(lines: Iterable[str]) -> str:
    """Print each step as it starts, and our own messages. Returns all the output, unless it gave a cause."""
    everything, shown, has_cause = [], set(), False
    for line in lines:
        everything.append(line)
        if step := re.match(r"(?:local)?(?:rule|checkpoint) (?!all:)(\w+):", line):
            print(f"  {step[1].replace('_', ' ')} ...", file=sys.stderr)
        elif line.startswith(PREFIX) and line not in shown:
            shown.add(line)
            has_cause |= "compiling" not in line
            sys.stderr.write(line)
    return "" if has_cause else "".join(everything)
