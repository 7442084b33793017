# The experiments of the two sources that are more than one data set's report.

EXPERIMENTS = ["deformations", "digit_means", "face_means", "phantom_means", "digit_clusters"]
STUDIES = ["consistency", "oracle"]
VARNISHES = expand("varnish_{scans}{method}", scans=[64, 8, 1], method=["_plain", "_paper", ""])

COMPARISONS = ["varnish"] if DATASETS.keys() >= set(VARNISHES) else []
GALLERIES = expand(
    "<results>/experiments/{experiment}",
    experiment=EXPERIMENTS + COMPARISONS if CONFIG.experiments else [],
)


rule studies:
    """Check the two sources' theorems by simulation."""
    input:
        expand("<results>/studies/{experiment}", experiment=STUDIES),


rule run_experiment:
    """Draw the figures of one experiment or study."""
    input:
        ORIGIN,
    output:
        folder=directory("<results>/{shelf}/{experiment}"),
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
    script:
        "../../scripts/run_experiment.py"


rule compare_varnishes:
    """Set the plain mixture, the quadtree and the default side by side, as on the slides."""
    input:
        segmentations=expand(rules.describe_classes.output.result, name=VARNISHES),
    output:
        folder=directory("<results>/experiments/varnish"),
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
        code=code_of("compare_varnishes"),
    script:
        "../../scripts/compare_varnishes.py"
