# The inputs and params of the rules for experiments.

from warpmix.digests import PACKAGE, code_digest

EXPERIMENTS = ["deformations", "digit_means", "face_means", "phantom_means", "digit_clusters"]
STUDIES = ["consistency", "oracle"]
VARNISHES = expand("varnish_{scans}{method}", scans=[64, 8, 1], method=["_plain", "_paper", ""])

GALLERIES = []
if CONFIG.experiments:
    GALLERIES += [
        made_by("run_experiment", "captions", shelf="experiments", experiment=each) for each in EXPERIMENTS
    ]
    if DATASETS.keys() >= set(VARNISHES):
        GALLERIES.append(made_by("compare_varnishes", "captions"))


def code_of_experiment(wildcards):
    return code_digest(PACKAGE / "experiments" / f"{wildcards.experiment}.py")
