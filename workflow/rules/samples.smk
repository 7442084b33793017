# Many samples with one set of classes. The fit itself is in cubes.smk, on the mosaic of `pool_samples`.


include: "../inputs/samples.smk"


wildcard_constraints:
    sample="[^/]+",


rule ingest_sample:
    """Read one sample."""
    input:
        keyed("ingest_sample"),
    output:
        result="<results>/{name}/samples/{sample}/cube.nc",
    log:
        "<results>/{name}/logs/ingest_sample-{sample}.log",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=4, most=4000, size=sample_megabytes),
        runtime=minutes(per_gb=10, size=sample_megabytes),
    params:
        settings=settings_for(*CubeReading.model_fields),
        cube=file_of_sample,
        command=command,
    shell:
        "{params.command}"


rule excerpt_sample:
    """Take the part of a sample that joins the fit."""
    input:
        keyed("excerpt_sample", cube=made_by("ingest_sample")),
    output:
        result="<results>/{name}/samples/{sample}/excerpt.nc",
    log:
        "<results>/{name}/logs/excerpt_sample-{sample}.log",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=10),
    params:
        settings=settings_of_sample("mask", "annotations"),
        n_samples=shares_of_pool,
        command=command,
    shell:
        "{params.command}"


rule pool_samples:
    """Lay the excerpts side by side, on one spectral axis and at one brightness."""
    input:
        keyed("pool_samples", excerpts=each_sample("excerpt_sample")),
    output:
        result="<results>/{name}/pool.nc",
    log:
        "<results>/{name}/logs/pool_samples.log",
    wildcard_constraints:
        name=names_of("samples"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=4),
        runtime=minutes(per_gb=10),
    params:
        settings=pool_settings,
        origin=origin,
        command=command,
    shell:
        "{params.command}"


rule describe_pool:
    """Split, name and merge the shared classes."""
    input:
        keyed(
            "describe_pool",
            cube=made_by("pool_samples"),
            preprocessed=made_by("preprocess_cube"),
            selection=made_by("select_model"),
        ),
    output:
        result="<results>/{name}/model.nc",
    log:
        "<results>/{name}/logs/describe_pool.log",
    wildcard_constraints:
        name=names_of("samples"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=10),
    params:
        settings=settings_for("split", "class_names"),
        command=command,
    shell:
        "{params.command}"


rule unmix_pool:
    """Find the pure spectra of all samples."""
    input:
        keyed("unmix_pool", preprocessed=made_by("preprocess_cube")),
    output:
        result="<results>/{name}/endmembers.nc",
    log:
        "<results>/{name}/logs/unmix_pool.log",
    wildcard_constraints:
        name=names_of("samples"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=10),
    params:
        settings=settings_for("unmixing", "seed"),
        command=command,
    shell:
        "{params.command}"


rule preprocess_sample:
    """Prepare a whole sample as the pool was."""
    input:
        keyed(
            "preprocess_sample",
            cube=made_by("ingest_sample"),
            pool=made_by("pool_samples"),
            state=made_by("preprocess_cube"),
        ),
    output:
        result="<results>/{name}/samples/{sample}/preprocessed.nc",
    log:
        "<results>/{name}/logs/preprocess_sample-{sample}.log",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=30),
    params:
        settings=settings_of_sample("mask"),
        command=command,
    shell:
        "{params.command}"


rule label_sample:
    """Map a sample's classes, describe them and export them."""
    input:
        keyed(
            "label_sample",
            cube=made_by("ingest_sample"),
            preprocessed=made_by("preprocess_sample"),
            model=made_by("describe_pool"),
        ),
    output:
        result="<results>/{name}/samples/{sample}/segmentation.nc",
    log:
        "<results>/{name}/logs/label_sample-{sample}.log",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=5),
        runtime=minutes(per_gb=50),
    params:
        settings=settings_of_sample("reference"),
        command=command,
    shell:
        "{params.command}"


rule unmix_sample:
    """Map a sample's shares of the pure spectra."""
    input:
        keyed("unmix_sample", preprocessed=made_by("preprocess_sample"), model=made_by("unmix_pool")),
    output:
        result="<results>/{name}/samples/{sample}/unmixing.nc",
    log:
        "<results>/{name}/logs/unmix_sample-{sample}.log",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=10),
    params:
        command=command,
    shell:
        "{params.command}"


rule measure_sample_particles:
    """Measure a sample's connected regions."""
    input:
        keyed("measure_sample_particles", segmentation=made_by("label_sample")),
    output:
        result="<results>/{name}/samples/{sample}/particles.nc",
    log:
        "<results>/{name}/logs/measure_sample_particles-{sample}.log",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=10),
    params:
        settings=settings_for("particles"),
        command=command,
    shell:
        "{params.command}"


rule integrate_sample_bands:
    """Make a sample's band images."""
    input:
        keyed("integrate_sample_bands", preprocessed=made_by("preprocess_sample")),
    output:
        result="<results>/{name}/samples/{sample}/band_images.nc",
    log:
        "<results>/{name}/logs/integrate_sample_bands-{sample}.log",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=10),
    params:
        settings=settings_for("band_images"),
        command=command,
    shell:
        "{params.command}"


rule summarise_samples:
    """Make the table of samples and classes."""
    input:
        keyed(
            "summarise_samples",
            segmentations=each_sample("label_sample"),
            unmixing=each_sample("unmix_sample", "unmixing"),
            particles=each_sample("measure_sample_particles", "particles"),
        ),
    output:
        result="<results>/{name}/study.nc",
    log:
        "<results>/{name}/logs/summarise_samples.log",
    wildcard_constraints:
        name=names_of("samples"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(least=2000),
        runtime=minutes(per_gb=1),
    params:
        command=command,
    shell:
        "{params.command}"
