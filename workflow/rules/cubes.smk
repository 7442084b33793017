# A hyperspectral cube, to a map of its materials.


include: "../inputs/cubes.smk"


rule ingest_cube:
    """Read a cube, with its spectral axis and positions."""
    input:
        keyed("ingest_cube"),
    output:
        result="<results>/{name}/cube.nc",
    log:
        "<results>/{name}/logs/ingest_cube.log",
    wildcard_constraints:
        name=names_of("cube"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=4, most=4000, size=source_megabytes),
        runtime=minutes(per_gb=10, size=source_megabytes),
    params:
        settings=settings_for("cube", *CubeReading.model_fields),
        origin=origin,
        command=command,
    shell:
        "{params.command}"


rule preprocess_cube:
    """Mark missing data, and run the preprocessing steps."""
    input:
        keyed("preprocess_cube", cube=cube_to_fit),
    output:
        result="<results>/{name}/preprocessed.nc",
    log:
        "<results>/{name}/logs/preprocess_cube.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=64)
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=30),
    params:
        settings=settings_of_fit("preprocessing", "mask"),
        command=command,
    shell:
        "{params.command}"


rule reduce_cube:
    """Turn each spectrum into a few features."""
    input:
        keyed("reduce_cube", preprocessed=made_by("preprocess_cube")),
    output:
        result="<results>/{name}/features.nc",
    log:
        "<results>/{name}/logs/reduce_cube.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=64)
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=10),
    params:
        settings=settings_for("reduction", "seed"),
        command=command,
    shell:
        "{params.command}"


rule sweep_block:
    """Fit every structure and penalty for a block of K."""
    input:
        keyed("sweep_block", features=made_by("reduce_cube")),
    output:
        result="<results>/{name}/sweep/K{first}-{last}.nc",
    log:
        "<results>/{name}/logs/sweep_block-K{first}-{last}.log",
    wildcard_constraints:
        first=r"\d+",
        last=r"\d+",
    priority: lambda wildcards: int(wildcards.first)  # The slowest blocks start first.
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=40)
    resources:
        mem_mb=memory(per_mb=120),
        runtime=minutes(per_gb=2000),
    params:
        settings=settings_for("sweep", "seed"),
        command=command,
    shell:
        "{params.command}"


rule ingest_annotations:
    """Read the pixels whose class the user has marked."""
    input:
        keyed("ingest_annotations", cube=made_by("ingest_cube")),
    output:
        result="<results>/{name}/annotations.nc",
    log:
        "<results>/{name}/logs/ingest_annotations.log",
    localrule: True
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=0),
        runtime=minutes(),
    params:
        settings=settings_for("annotations"),
        command=command,
    shell:
        "{params.command}"


rule select_model:
    """Find the classes, or choose among the fits of the sweep, and keep a map for every K."""
    input:
        keyed("select_model", features=made_by("reduce_cube"), blocks=blocks_of, annotations=annotations_of),
    output:
        result="<results>/{name}/selection.nc",
    log:
        "<results>/{name}/logs/select_model.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=1)
    resources:
        mem_mb=memory(per_mb=120),
        runtime=minutes(per_gb=2000),
    params:
        settings=settings_for("n_classes", "new_classes", "sweep", "selection", "seed"),
        command=command,
    shell:
        "{params.command}"


rule describe_classes:
    """Add each class's area, spectrum and distinctive bands."""
    input:
        keyed(
            "describe_classes",
            cube=made_by("ingest_cube"),
            preprocessed=made_by("preprocess_cube"),
            selection=made_by("select_model"),
        ),
    output:
        result="<results>/{name}/segmentation.nc",
    log:
        "<results>/{name}/logs/describe_classes.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=64)
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=5),
    params:
        settings=settings_for("reference", "split", "class_names"),
        command=command,
    shell:
        "{params.command}"


rule export_segmentation:
    """Write the map and the class spectra in everyday formats."""
    input:
        keyed("export_segmentation", segmentation=made_by("describe_classes")),
    output:
        labels="<results>/{name}/exports/labels.tif",
    log:
        "<results>/{name}/logs/export_segmentation.log",
    wildcard_constraints:
        name=names_of("cube"),
    localrule: True
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=2),
        runtime=minutes(),
    params:
        command=command,
    shell:
        "{params.command}"


rule apply_model:
    """Label another cube with this one's preprocessing and classes."""
    input:
        keyed("apply_model", segmentation=model_of),
    output:
        result="<results>/{name}/applied/{other}/segmentation.nc",
    log:
        "<results>/{name}/logs/apply_model-{other}.log",
    wildcard_constraints:
        other="[^/]+",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=64)
    resources:
        mem_mb=memory(per_mb=10, least=3000),
        runtime=minutes(per_gb=100),
    params:
        settings=settings_for(*CubeReading.model_fields),
        cube=cube_to_label,
        command=command,
    shell:
        "{params.command}"


rule map_cell:
    """Draw one cell of the sweep, such as cells/K6_VVV_0.nc, as a map."""
    input:
        keyed("map_cell", features=made_by("reduce_cube"), block=block_of_cell),
    output:
        result="<results>/{name}/cells/K{k}_{structure}_{penalty}.nc",
        picture="<results>/{name}/cells/K{k}_{structure}_{penalty}.png",
    log:
        "<results>/{name}/logs/map_cell-K{k}_{structure}_{penalty}.log",
    wildcard_constraints:
        k=r"\d+",
        structure="[EVI]{3}",
        penalty=r"\d+(\.\d+)?",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=30),
        runtime=minutes(per_gb=100),
    params:
        settings=settings_for("sweep"),
        command=command,
    shell:
        "{params.command}"
