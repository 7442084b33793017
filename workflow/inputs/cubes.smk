# The inputs and params of the rules for cubes.

from warpmix.settings.config import BY_SAMPLE
from warpmix.settings.reading import CubeReading


def blocks_of(wildcards):
    return list(map(block, DATASETS[wildcards.name].blocks()))


def block_of_cell(wildcards):
    size = DATASETS[wildcards.name].block_size
    first = int(wildcards.k) - (int(wildcards.k) - 1) % size
    return block(range(first, first + size))


def block(ks):
    return made_by("sweep_block", first=f"{ks[0]:02}", last=f"{ks[-1]:02}")


def cube_to_fit(wildcards):
    """The classes of many samples are fitted on a mosaic of their excerpts."""
    return made_by("pool_samples" if DATASETS[wildcards.name].is_study else "ingest_cube")


def annotations_of(wildcards):
    dataset = DATASETS[wildcards.name]
    return dataset.annotations and made_by("pool_samples" if dataset.is_study else "ingest_annotations")


def model_of(wildcards):
    return made_by("describe_pool" if DATASETS[wildcards.name].is_study else "describe_classes")


def settings_of_fit(*keys):
    """As `settings_for`, but what a study gives by sample has gone into its mosaic already."""

    def settings(wildcards):
        values = settings_for(*keys)(wildcards)
        is_study = DATASETS[wildcards.name].is_study
        return {key: None if is_study and key in BY_SAMPLE else value for key, value in values.items()}

    return settings


def cube_to_label(wildcards):
    return DATASETS[wildcards.name].other_cubes()[wildcards.other]


def other_maps(wildcards):
    return [made_by("apply_model", other=other) for other in DATASETS[wildcards.name].other_cubes()]


def spectra_to_identify(wildcards):
    dataset = DATASETS[wildcards.name]
    classes = made_by("summarise_samples" if dataset.is_study else "describe_classes")
    components = made_by("unmix_pool" if dataset.is_study else "unmix_cube")
    return [classes, components] if dataset.unmixing else [classes]
