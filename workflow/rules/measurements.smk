# From a template or an atlas to comparisons and measurements.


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


rule register_to_atlas:
    """Warp the images onto a saved template, a picture or a volume."""
    input:
        keyed("register_to_atlas", images=images_of, atlas=atlas_of),
    output:
        result="<results>/{name}/parts/atlas-{part}.nc",
    log:
        "<results>/{name}/logs/register_to_atlas-{part}.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=16)
    resources:
        mem_mb=memory(per_mb=3),
        runtime=minutes(per_gb=60),
    params:
        settings=settings_for("atlas", "max_side", *TEMPLATE_KEYS),
        command=command,
    shell:
        "{params.command}"


rule compare_groups:
    """Test where the groups differ, or what changes with a number."""
    input:
        keyed("compare_groups", images=images_of, template=gathered("template")),
    output:
        result="<results>/{name}/comparison.nc",
    log:
        "<results>/{name}/logs/compare_groups.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=16)
    resources:
        mem_mb=memory(per_mb=4, most=4000),
        runtime=minutes(per_gb=30),
    params:
        settings=settings_for("classes", "compare_by", "n_permutations", "seed"),
        command=command,
    shell:
        "{params.command}"


rule measure_specimens:
    """Carry landmarks and regions to every image, and measure them."""
    input:
        keyed("measure_specimens", images=images_of, template=gathered("template")),
    output:
        result="<results>/{name}/measurements.nc",
        table="<results>/{name}/measurements.csv",
    log:
        "<results>/{name}/logs/measure_specimens.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=16)
    resources:
        mem_mb=memory(per_mb=2),
        runtime=minutes(per_gb=30),
    params:
        settings=settings_for("landmarks", "regions", "drawn_on"),
        names=names_of_drawings,
        command=command,
    shell:
        "{params.command}"
