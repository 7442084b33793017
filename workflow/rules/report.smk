# Figures and pages.


rule report_images:
    """Draw the figures and the page of a set of images."""
    input:
        unpack(image_results),
    output:
        page=report("<results>/{name}/report.html", caption="../captions/page.rst", category="{name}"),
        figures=report(
            directory("<results>/{name}/figures"),
            patterns=["{figure}.png"],
            caption="../captions/figure.rst",
            category="{name}",
        ),
        summary="<results>/{name}/summary.json",
    log:
        "<results>/{name}/logs/report_images.log",
    wildcard_constraints:
        name=names_of("images"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=5),
    params:
        settings=settings_for(),
        code=code_of("report_images"),
    script:
        "../../scripts/report_images.py"


rule report_cube:
    """Draw the figures and the page of a cube."""
    input:
        segmentation=rules.describe_classes.output.result,
        others=other_maps,
    output:
        page=report("<results>/{name}/report.html", caption="../captions/page.rst", category="{name}"),
        figures=report(
            directory("<results>/{name}/figures"),
            patterns=["{figure}.png"],
            caption="../captions/figure.rst",
            category="{name}",
        ),
        summary="<results>/{name}/summary.json",
    log:
        "<results>/{name}/logs/report_cube.log",
    wildcard_constraints:
        name=names_of("cube"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=5),
        runtime=minutes(per_gb=20),
    params:
        settings=settings_for(),
        code=code_of("report_cube"),
    script:
        "../../scripts/report_cube.py"


rule write_index:
    """Link every data set's page."""
    input:
        summaries=expand("<results>/{name}/summary.json", name=DATASETS),
        galleries=GALLERIES,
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
        code=code_of("write_index"),
    script:
        "../../scripts/write_index.py"
