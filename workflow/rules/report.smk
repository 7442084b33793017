# Figures and pages.


include: "../inputs/report.smk"


rule report_images:
    """Draw the figures and the page of a set of images."""
    input:
        keyed(
            "report_images",
            images=images_of,
            template=gathered("template"),
            clusters=when("n_clusters", gathered("clusters")),
            comparison=comparison_of,
            measurements=measurements_of,
            classification=classification_of,
            predictions=when("apply_to", made_by("label_images")),
        ),
    output:
        page=report("<results>/{name}/report.html", caption="../captions/page.rst", category="{name}"),
        summary="<results>/{name}/summary.json",
    log:
        "<results>/{name}/logs/report_images.log",
    wildcard_constraints:
        name=names_of("images"),
    conda:
        CONDA
    threads: drawing_threads
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=5),
    params:
        settings=settings_for(),
        source_names=source_names,
        origin=origin,
        discard=no_longer_wanted,
        command=command,
    shell:
        "{params.command}"


rule report_cube:
    """Draw the figures and the page of a cube."""
    input:
        keyed(
            "report_cube",
            segmentation=made_by("describe_classes"),
            others=other_maps,
            unmixing=when("unmixing", made_by("unmix_cube")),
            identification=when("library", made_by("identify_spectra")),
            particles=when("particles", made_by("measure_particles")),
            band_images=when("band_images", made_by("integrate_bands")),
        ),
    output:
        page=report("<results>/{name}/report.html", caption="../captions/page.rst", category="{name}"),
        summary="<results>/{name}/summary.json",
    log:
        "<results>/{name}/logs/report_cube.log",
    wildcard_constraints:
        name=names_of("cube"),
    conda:
        CONDA
    threads: drawing_threads
    resources:
        mem_mb=memory(per_mb=5),
        runtime=minutes(per_gb=20),
    params:
        settings=settings_for(),
        source_names=source_names,
        origin=origin,
        discard=no_longer_wanted,
        command=command,
    shell:
        "{params.command}"


rule report_samples:
    """Draw the figures and the page of many samples."""
    input:
        keyed(
            "report_samples",
            study=made_by("summarise_samples"),
            model=made_by("describe_pool"),
            segmentations=each_sample("label_sample"),
            band_images=each_sample("integrate_sample_bands", "band_images"),
            unmixing=when("unmixing", made_by("unmix_pool")),
            identification=when("library", made_by("identify_spectra")),
        ),
    output:
        page=report("<results>/{name}/report.html", caption="../captions/page.rst", category="{name}"),
        summary="<results>/{name}/summary.json",
    log:
        "<results>/{name}/logs/report_samples.log",
    wildcard_constraints:
        name=names_of("samples"),
    conda:
        CONDA
    threads: drawing_threads
    resources:
        mem_mb=memory(least=2000),
        runtime=minutes(per_gb=1),
    params:
        settings=settings_for(),
        source_names=source_names,
        origin=origin,
        discard=no_longer_wanted,
        command=command,
    shell:
        "{params.command}"


rule write_index:
    """Link every data set's page."""
    input:
        keyed(
            "write_index",
            summaries=[report_of(each, "summary") for each in CONFIG.datasets],
            galleries=GALLERIES,
        ),
    output:
        page="<results>/report.html",
    log:
        "<results>/logs/write_index.log",
    localrule: True
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(),
        runtime=minutes(),
    params:
        names=list(DATASETS),
        other_summaries=other_summaries,
        command=command,
    shell:
        "{params.command}"
