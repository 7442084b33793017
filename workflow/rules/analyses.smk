# What follows a cube's map: unmixing, identification, particles and band images.


rule unmix_cube:
    """Find the pure spectra, and each pixel's shares of them."""
    input:
        keyed("unmix_cube", preprocessed=made_by("preprocess_cube")),
    output:
        result="<results>/{name}/unmixing.nc",
    log:
        "<results>/{name}/logs/unmix_cube.log",
    wildcard_constraints:
        name=names_of("cube"),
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


rule identify_spectra:
    """Match the classes and the components against the library."""
    input:
        keyed("identify_spectra", results=spectra_to_identify),
    output:
        result="<results>/{name}/identification.nc",
    log:
        "<results>/{name}/logs/identify_spectra.log",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(least=3000),
        runtime=minutes(per_gb=10),
    params:
        settings=settings_for("library", "identification"),
        command=command,
    shell:
        "{params.command}"


rule measure_particles:
    """Measure each class's connected regions."""
    input:
        keyed("measure_particles", segmentation=made_by("describe_classes")),
    output:
        result="<results>/{name}/particles.nc",
    log:
        "<results>/{name}/logs/measure_particles.log",
    wildcard_constraints:
        name=names_of("cube"),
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


rule integrate_bands:
    """Make images of band integrals and their ratios."""
    input:
        keyed("integrate_bands", preprocessed=made_by("preprocess_cube")),
    output:
        result="<results>/{name}/band_images.nc",
    log:
        "<results>/{name}/logs/integrate_bands.log",
    wildcard_constraints:
        name=names_of("cube"),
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
