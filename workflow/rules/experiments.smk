# The experiments of the two sources that are more than one data set's report.


include: "../inputs/experiments.smk"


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
