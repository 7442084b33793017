# The validated config, and what the rules ask of it.

import json
import re
import sys
from pathlib import Path

from warpmix.digests import PACKAGE
from warpmix.errors import InputError
from warpmix.pipeline import lifecycle, provenance
from warpmix.pipeline.config_files import refuse_repeated_keys
from warpmix.pipeline.demands import memory, minutes, threads_by_size
from warpmix.pipeline.parts import share_out
from warpmix.settings.config import Config

ROOT = Path(workflow.current_basedir.get_path_or_uri(secret_free=True)).parents[1]
RESULTS = Path(workflow.pathvars.apply("<results>"))
CONDA = str(ROOT / "envs" / "conda.yaml")

try:
    refuse_repeated_keys(workflow.overwrite_configfiles or [])
    CONFIG = Config.parse(config)
    provenance.check_sources(CONFIG, RESULTS)
except InputError as error:
    sys.exit(f"warpmix: {error}")

DATASETS = {dataset.name: dataset for dataset in CONFIG.datasets}
ORIGIN = provenance.origin_file()
lifecycle.make_python_callable()


onstart:
    lifecycle.start(RESULTS, {dataset.kind for dataset in CONFIG.datasets})


onsuccess:
    lifecycle.finish(RESULTS, DATASETS)


onerror:
    lifecycle.print_causes(RESULTS)


wildcard_constraints:
    name="[^/]+",
    part=r"\d+",


def settings_for(*keys):
    """Only what a stage reads, so that a changed key reruns no other stage."""
    return lambda wildcards: {
        key: value
        for key, value in DATASETS[wildcards.name].model_dump(mode="json").items()
        if key in keys or not keys
    }


def files_for(*keys):
    """The state of the user's files that these keys name."""
    return lambda wildcards: provenance.fingerprint(DATASETS[wildcards.name].sources(*keys))


def code_of(script):
    return lambda wildcards: provenance.code_digest(ROOT / "scripts" / f"{script}.py")


def code_of_experiment(wildcards):
    return provenance.code_digest(PACKAGE / "experiments" / f"{wildcards.experiment}.py")


def source_megabytes(wildcards, input):
    dataset = DATASETS[wildcards.name]
    return provenance.megabytes(dataset.sources(dataset.kind))


def names_of(kind):
    names = [name for name, dataset in DATASETS.items() if dataset.kind == kind]
    return "|".join(map(re.escape, names)) or "(?!)"


def images_of(wildcards):
    simulated = DATASETS[wildcards.name].simulate
    return (rules.simulate_images if simulated else rules.ingest_images).output.result


def pixels_by_class(wildcards):
    """Known only once the images have been read."""
    if DATASETS[wildcards.name].simulate:
        return {"": 0}
    listing = checkpoints.ingest_images.get(name=wildcards.name).output.classes
    return json.loads(Path(listing).read_text(encoding="utf-8"))


def parts_of_stage(wildcards):
    parts = share_out(pixels_by_class(wildcards), DATASETS[wildcards.name].classes_per_job)
    return expand("<results>/{{name}}/parts/{{stage}}-{part}.nc", part=range(1, len(parts) + 1))


def splits_of(wildcards):
    n_splits = DATASETS[wildcards.name].classification.n_splits
    return expand(rules.classify_split.output, part=range(1, n_splits + 1), allow_missing=True)


def blocks_of(wildcards):
    return [block_file(wildcards.name, block) for block in DATASETS[wildcards.name].blocks()]


def block_of_cell(wildcards):
    k, size = int(wildcards.k), DATASETS[wildcards.name].block_size
    first = k - (k - 1) % size
    return block_file(wildcards.name, range(first, first + size))


def block_file(name, block):
    return f"<results>/{name}/sweep/K{block[0]:02}-{block[-1]:02}.nc"


def cube_to_label(wildcards):
    return DATASETS[wildcards.name].other_cubes()[wildcards.other]


def image_results(wildcards):
    dataset = DATASETS[wildcards.name]
    has_classes = len(pixels_by_class(wildcards).keys() - {""}) > 1
    wanted = {
        "template": True,
        "clusters": dataset.n_clusters,
        "classification": dataset.classification and has_classes,
        "predictions": dataset.apply_to,
    }
    files = {stage: f"<results>/{dataset.name}/{stage}.nc" for stage in wanted if wanted[stage]}
    return {"images": images_of(wildcards), **files}


def other_maps(wildcards):
    others = DATASETS[wildcards.name].other_cubes()
    return expand(rules.apply_model.output.result, other=others, allow_missing=True)


def exports_and_stages():
    """What is built although no page needs it."""
    for name, dataset in DATASETS.items():
        yield f"<results>/{name}/exports"
        if dataset.kind == "images":
            yield f"<results>/{name}/direct_mean.nc"
            if dataset.n_clusters:
                yield f"<results>/{name}/clusters.csv"
