"""Start the bundled workflow, for the command line."""

import os
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any, NoReturn

import platformdirs
import yaml

from warpmix._jit.cache import is_usable
from warpmix.digests import WORKFLOW
from warpmix.pipeline.lifecycle import check_room, findings
from warpmix.pipeline.records.ledger import Ledger, Record
from warpmix.pipeline.records.sources import check_sources
from warpmix.pipeline.records.unrecorded import CONFIG_HEADER
from warpmix.pipeline.terminal import steps_only
from warpmix.settings.config import Config

SNAKEFILE = WORKFLOW / "Snakefile"


def run_snakemake(options: Sequence[str]) -> NoReturn:
    """Be Snakemake, on all cores unless the options say where to run."""
    from snakemake.cli import main

    options = [word for option in options for word in _split_profile(option)]
    if options and options[0].endswith((".yaml", ".yml")):
        options = [*options[1:], "--configfile", options[0]]
    is_placed = any(option.split("=")[0] in ("--profile", "--executor", "-e") for option in options)
    options = [
        find_profile(option) if before == "--profile" else option
        for before, option in pairwise(["", *options])
    ]
    check_room(Path.cwd())
    _provide_cache(Path.cwd())
    main(["--snakefile", str(SNAKEFILE), *([] if is_placed else ["--cores=all"]), *options])
    sys.exit(0)


def run_on_dataset(dataset: dict[str, Any], output: Path, cores: int, profile: str | None) -> int:
    """Run one data set into `output`, showing the steps and then what was found."""
    output = output.resolve()
    config = {"datasets": [dataset], "pathvars": {"results": "."}}
    text = CONFIG_HEADER + yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    check_sources(Config.parse(config), output)
    ledger = Ledger(output / dataset["name"])
    if os.path.lexists(saved := ledger.folder / "config.yaml"):
        ledger.refuse_others([ledger.entry_of(saved)])
    check_room(output)

    output.mkdir(parents=True, exist_ok=True)
    _provide_cache(output)
    with steps_only() as run:
        if profile:
            _submit(text, output, find_profile(profile))
        else:
            _run_here(dataset, output, cores)
    if run.has_failed:
        return 1
    with ledger.staging("config") as staged:
        (staged / saved.name).write_text(text, encoding="utf-8")
        ledger.commit("config", Record(), staged)
    print(findings(output, [dataset["name"]]))
    return 0


def find_profile(name: str) -> str:
    """The user's own profile, as a folder or where Snakemake looks for it, or else a bundled one."""
    homes = [Path(), platformdirs.user_config_path("snakemake"), platformdirs.site_config_path("snakemake")]
    folders = [*(home / name for home in homes), WORKFLOW / "profiles" / Path(name).name]
    profiles = (folder for folder in folders if folder.is_file() or any(folder.glob("*.yaml")))
    return str(next((profile.resolve() for profile in profiles), name))


def _split_profile(option: str) -> list[str]:
    return option.split("=", 1) if option.startswith("--profile=") else [option]


def _run_here(dataset: dict[str, Any], output: Path, cores: int) -> None:
    """In a working directory that is thrown away, since the results hold all that a later run needs."""
    from snakemake.api import GreedySchedulerSettings, SnakemakeApi
    from snakemake.settings import types

    with TemporaryDirectory() as folder, SnakemakeApi(types.OutputSettings(nocolor=True)) as snakemake:
        Path(folder, "results").symlink_to(output)
        try:
            workflow = snakemake.workflow(
                types.ResourceSettings(cores=cores),
                types.ConfigSettings(config={"datasets": [dataset]}),
                snakefile=SNAKEFILE,
                workdir=Path(folder),
            )
            workflow.dag().execute_workflow(
                execution_settings=types.ExecutionSettings(keep_going=True, keep_metadata=False),
                scheduling_settings=types.SchedulingSettings(scheduler="greedy"),
                scheduler_settings=GreedySchedulerSettings(),
            )
        except Exception as error:
            snakemake.print_exception(error)
            sys.exit(1)


def _submit(config: str, output: Path, profile: str) -> None:
    """The nodes must see the config and the working directory, so both lie with the results."""
    (output / ".snakemake").mkdir(exist_ok=True)
    with NamedTemporaryFile("w", suffix=".yaml", dir=output / ".snakemake", encoding="utf-8") as file:
        print(config, file=file, flush=True)
        os.chdir(output)
        run_snakemake(["--configfile", file.name, "--nocolor", "--profile", profile])


def _provide_cache(folder: Path) -> None:
    """Snakemake and the kernels need a cache. Without a writable home, it goes beside the results."""
    if not is_usable(platformdirs.user_cache_path()):
        os.environ["XDG_CACHE_HOME"] = str(folder / ".snakemake" / "cache")
