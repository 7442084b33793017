# The inputs and params of the rules for measurements.


def atlas_of(wildcards):
    """The template of another data set of this config, if that is the atlas."""
    maker = TEMPLATES.get(Path(DATASETS[wildcards.name].atlas).resolve())
    return gathered("template", name=maker) if maker else None


def comparison_of(wildcards):
    dataset = DATASETS[wildcards.name]
    has_groups = dataset.common_template and len(pixels_by_class(wildcards.name).keys() - {""}) > 1
    return made_by("compare_groups") if dataset.compare_by or has_groups else None


def measurements_of(wildcards):
    dataset = DATASETS[wildcards.name]
    return made_by("measure_specimens") if dataset.landmarks or dataset.regions else None


def names_of_drawings(wildcards):
    """A file's name may say what it was drawn on, so it counts beside its contents."""
    return [Path(file).parts[-2:] for file in DATASETS[wildcards.name].sources("landmarks", "regions")]
