# The inputs and params of the rules for many samples.

from warpmix.io.samples import find_samples, for_sample, pool_shares
from warpmix.settings.config import BY_SAMPLE
from warpmix.settings.reading import CubeReading


def samples_of(dataset):
    cubes = dataset.sources("cube")
    try:
        samples = find_samples(cubes, others=[source for source in dataset.sources() if source not in cubes])
        for key in BY_SAMPLE:
            for_sample(getattr(dataset, key, None), "", samples, key)
    except InputError as error:
        sys.exit(f"{PREFIX}data set {dataset.name!r}: {error}")
    return samples


SAMPLES = {name: samples_of(dataset) for name, dataset in DATASETS.items() if kind_of(dataset) == "samples"}


def each_sample(rule, key="cube"):
    """The result of `rule` for every sample, if the data set has `key` set."""

    def results(wildcards):
        is_asked = getattr(DATASETS[wildcards.name], key)
        return [made_by(rule, sample=sample) for sample in SAMPLES[wildcards.name]] if is_asked else None

    return results


def settings_of_sample(*keys):
    def settings(wildcards):
        samples = SAMPLES[wildcards.name]
        values = settings_for(*keys)(wildcards).items()
        return {key: for_sample(value, wildcards.sample, samples, key) for key, value in values}

    return settings


def file_of_sample(wildcards):
    return SAMPLES[wildcards.name][wildcards.sample]


def sample_megabytes(wildcards, input):
    return megabytes([file_of_sample(wildcards)])


def shares_of_pool(wildcards):
    return pool_shares(len(SAMPLES[wildcards.name]))


def pool_settings(wildcards):
    dataset = DATASETS[wildcards.name]
    return {"align": dataset.preprocessing.align, "match_brightness": dataset.match_brightness}


def wanted_of_samples(dataset):
    """What is built although the page does not need it."""
    for other in dataset.other_cubes():
        yield made_by("apply_model", name=dataset.name, other=other)
