# The inputs and params of the rules for cubes.

from warpmix.settings.reading import CubeReading


def blocks_of(wildcards):
    return list(map(block, DATASETS[wildcards.name].blocks()))


def block_of_cell(wildcards):
    size = DATASETS[wildcards.name].block_size
    first = int(wildcards.k) - (int(wildcards.k) - 1) % size
    return block(range(first, first + size))


def block(ks):
    return made_by("sweep_block", first=f"{ks[0]:02}", last=f"{ks[-1]:02}")


def cube_to_label(wildcards):
    return DATASETS[wildcards.name].other_cubes()[wildcards.other]


def other_maps(wildcards):
    return [made_by("apply_model", other=other) for other in DATASETS[wildcards.name].other_cubes()]
