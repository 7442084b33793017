# The experiments of the two sources that are more than one data set's report.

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


rule studies:
    """Check the two sources' theorems by simulation."""
    input:
        expand("<results>/studies/{experiment}/captions.json", experiment=STUDIES),


rule run_experiment:
    """Draw the figures of one experiment or study."""
    input:
        keyed("run_experiment"),
    output:
        captions="<results>/{shelf}/{experiment}/captions.json",
    log:
        "<results>/{shelf}/logs/{experiment}.log",
    wildcard_constraints:
        shelf="experiments|studies",
        experiment="|".join([*EXPERIMENTS, *STUDIES, "pictures"]),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(least=2000),
        runtime=minutes(),
    params:
        code=code_of_experiment,
        command=command,
    shell:
        "{params.command}"


rule compare_varnishes:
    """Set the plain mixture, the quadtree and the default side by side, as on the slides."""
    input:
        keyed(
            "compare_varnishes", segmentations=[made_by("describe_classes", name=name) for name in VARNISHES]
        ),
    output:
        captions="<results>/experiments/varnish/captions.json",
    log:
        "<results>/experiments/logs/varnish.log",
    localrule: True
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(),
        runtime=minutes(),
    params:
        command=command,
    shell:
        "{params.command}"
