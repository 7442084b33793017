# From a template or an atlas to comparisons and measurements.


include: "../inputs/measurements.smk"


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
