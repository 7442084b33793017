# The inputs and params of the rules for images.

import json
from functools import cache

from warpmix.pipeline.parts import count_shares, share_out
from warpmix.settings.reading import ImageReading

GROUPING_KEYS = ("common_template", "per_class", "classes_per_job")
TEMPLATE_KEYS = ("align_on", "pose", "matching", "template", *GROUPING_KEYS)


def images_of(wildcards):
    return made_by("simulate_images" if DATASETS[wildcards.name].simulate else "ingest_images")


def gathered(stage, **wildcards):
    return made_by("gather_parts", stage=stage, **wildcards)


@cache
def pixels_by_class(name):
    """Known only once the images have been read."""
    if DATASETS[name].simulate:
        return {"": 0}
    ingest = PLAN.step("ingest_images", {"name": name})
    if not PLAN.is_current(ingest):
        checkpoints.ingest_images.get(name=name)
    return json.loads(Path(PLAN.outputs(ingest)["classes"]).read_bytes())


def parts_of_stage(wildcards):
    dataset = DATASETS[wildcards.name]
    makers = {
        "direct_mean": "compute_direct_mean",
        "template": "register_to_atlas" if dataset.atlas else "estimate_template",
        "clusters": "cluster_images",
    }
    if dataset.common_template and wildcards.stage != "clusters":
        count = 1
    else:
        count = len(share_out(pixels_by_class(wildcards.name), dataset.classes_per_job))
    maker = makers[wildcards.stage]
    rounds = dataset.template.rounds
    return [
        (
            made_by("average_shares", part=part, round=rounds)
            if maker == "estimate_template" and rounds and shares_in(wildcards.name, part) > 1
            else made_by(maker, part=part)
        )
        for part in range(1, count + 1)
    ]


def shares_in(name, part):
    """How many jobs share the matching of a part's templates, by the largest of them."""
    dataset = DATASETS[name]
    pixels = pixels_by_class(name)
    if dataset.common_template:
        return count_shares(sum(pixels.values()), dataset.jobs_per_template)
    labels = share_out(pixels, dataset.classes_per_job)[int(part) - 1]
    return count_shares(max(map(pixels.get, labels)), dataset.jobs_per_template)


def n_shares(wildcards):
    return shares_in(wildcards.name, wildcards.part)


def last_round(wildcards):
    before = int(wildcards.round) - 1
    return made_by("average_shares", round=before) if before else made_by("compute_direct_mean")


def shares_of_round(wildcards):
    return [made_by("match_share", share=share) for share in range(1, n_shares(wildcards) + 1)]


def drawn_among_images(wildcards):
    """Label maps and an atlas that lie in the folder of images, and are not among them."""
    dataset = DATASETS[wildcards.name]
    folder = Path(dataset.images).resolve()
    others = (Path(source).resolve() for source in dataset.sources("regions", "atlas"))
    inside = [other for other in others if other.is_relative_to(folder) and folder.is_dir()]
    return [str(other.relative_to(folder)) for other in inside]


def splits_of(wildcards):
    n_splits = DATASETS[wildcards.name].classification.n_splits
    return [made_by("classify_split", part=part) for part in range(1, n_splits + 1)]


def classification_of(wildcards):
    has_classes = len(pixels_by_class(wildcards.name).keys() - {""}) > 1
    return made_by("summarise_splits") if DATASETS[wildcards.name].classification and has_classes else None
