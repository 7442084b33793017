# Figures and pages.

from warpmix.pipeline.records.ledger import Ledger


def report_of(dataset, output="page"):
    maker = {"images": "report_images", "cube": "report_cube"}[dataset.kind]
    return made_by(maker, output, name=dataset.name)


def wanted(dataset):
    """The page, and what is built although no page needs it. What none of these needs is removed."""
    yield report_of(dataset)
    if dataset.kind == "cube":
        yield made_by("export_segmentation", "labels", name=dataset.name)
    else:
        yield made_by("export_images", name=dataset.name)
        if not dataset.atlas:
            yield gathered("direct_mean", name=dataset.name)
        if dataset.n_clusters:
            yield made_by("export_clusters", "table", name=dataset.name)


def no_longer_wanted(wildcards):
    """Fits of the sweep stay while they are current, and so does a saved config that this run was given."""
    unwanted = PLAN.unwanted(wanted(DATASETS[wildcards.name]), kept_if_current=("sweep_block", "map_cell"))
    if (RESULTS / wildcards.name / "config.yaml").resolve() in CONFIG_FILES:
        unwanted.pop("config", None)
    return unwanted


def source_names(wildcards):
    """A page names its sources, so it alone is made again when they move."""
    return list(map(str, DATASETS[wildcards.name].sources()))


def other_summaries(wildcards):
    """With their digests. Data sets that other configs or commands put in the same folder stay listed."""
    files = [file for file in sorted(RESULTS.glob("*/summary.json")) if file.parent.name not in DATASETS]
    entries = {file: Ledger(file.parent).entry_of(file) for file in files}
    return {str(file): entry[1] for file, entry in entries.items() if Ledger(file.parent).has(entry)}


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
    threads: 1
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
        keyed("report_cube", segmentation=made_by("describe_classes"), others=other_maps),
    output:
        page=report("<results>/{name}/report.html", caption="../captions/page.rst", category="{name}"),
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
