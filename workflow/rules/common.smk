# The validated config, and what the rules ask of it.

import re
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from warpmix.errors import PREFIX, InputError
from warpmix.pipeline import lifecycle
from warpmix.pipeline.config_files import refuse_repeated_keys
from warpmix.pipeline.demands import memory, minutes, threads_by_size
from warpmix.pipeline.plan import Plan, made_by
from warpmix.pipeline.records.sources import check_sources, megabytes, templates_of
from warpmix.pipeline.worker import forget_others_worker
from warpmix.settings.config import Config

ROOT = Path(workflow.current_basedir.get_path_or_uri(secret_free=True)).parents[1]
RESULTS = Path(workflow.pathvars.apply("<results>"))
CONFIG_FILES = [Path(file).resolve() for file in workflow.overwrite_configfiles or []]
CONDA = str(ROOT / "envs" / "conda.yaml")
USES_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method

try:
    refuse_repeated_keys(CONFIG_FILES)
    CONFIG = Config.parse(config)
    check_sources(CONFIG, RESULTS)
    lifecycle.check_room(RESULTS)
except InputError as error:
    sys.exit(f"{PREFIX}{error}")

DATASETS = {dataset.name: dataset for dataset in CONFIG.datasets}
TEMPLATES = templates_of(CONFIG, RESULTS)
lifecycle.make_python_callable()
forget_others_worker()

PLAN = Plan(rules, ROOT / "scripts", "python" if USES_CONDA else sys.executable, made_here=TEMPLATES)
keyed = PLAN.keyed
command = PLAN.command


onstart:
    lifecycle.start(RESULTS, CONFIG, has_worker=not USES_CONDA)


onsuccess:
    lifecycle.finish(RESULTS, DATASETS)


onerror:
    lifecycle.print_causes(RESULTS)


wildcard_constraints:
    name="[^/]+",
    part=r"\d+",


def settings_for(*keys):
    """Only what a stage reads, so that a changed key reruns no other stage. Without keys, everything."""
    return lambda wildcards: DATASETS[wildcards.name].model_dump(include=set(keys) or None)


def when(key, output):
    """`output` is an input only if the data set has this key set."""
    return lambda wildcards: output if getattr(DATASETS[wildcards.name], key) else None


def origin(wildcards):
    """The source, for the jobs that note whose results a folder holds."""
    dataset = DATASETS[wildcards.name]
    return dataset.sources(dataset.kind)


def source_megabytes(wildcards, input):
    return megabytes(origin(wildcards))


def kind_of(dataset):
    """`images`, `cube` or `samples`."""
    return "samples" if dataset.kind == "cube" and dataset.is_study else dataset.kind


def names_of(kind):
    names = [name for name, dataset in DATASETS.items() if kind_of(dataset) == kind]
    return "|".join(map(re.escape, names)) or "(?!)"
