# The inputs and params of the rules for pages.

from warpmix.pipeline.records.ledger import Ledger


def report_of(dataset, output="page"):
    return made_by(f"report_{kind_of(dataset)}", output, name=dataset.name)


def wanted(dataset):
    """The page, and what is built although no page needs it. What none of these needs is removed."""
    yield report_of(dataset)
    if kind_of(dataset) == "samples":
        yield from wanted_of_samples(dataset)
    elif dataset.kind == "cube":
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


def drawing_threads(wildcards):
    """One more for each analysis that draws figures. A plain report leaves the other core to the exports."""
    analyses = ("common_template", "landmarks", "regions", "unmixing", "library", "particles", "band_images")
    dataset = DATASETS[wildcards.name]
    return min(4, 1 + sum(bool(getattr(dataset, key, None)) for key in analyses))


def source_names(wildcards):
    """A page names its sources, so it alone is made again when they move."""
    return list(map(str, DATASETS[wildcards.name].sources()))


def other_summaries(wildcards):
    """By name, with their digests. Data sets that other configs or commands put in the same folder stay listed."""
    files = [file for file in sorted(RESULTS.glob("*/summary.json")) if file.parent.name not in DATASETS]
    entries = {file: Ledger(file.parent).entry_of(file) for file in files}
    return {file.parent.name: entry[1] for file, entry in entries.items() if Ledger(file.parent).has(entry)}
