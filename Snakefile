if not config.keys() - {"pathvars"}:

    configfile: workflow.source_path("config/config.yaml")


include: "workflow/rules/common.smk"
include: "workflow/rules/images.smk"
include: "workflow/rules/measurements.smk"
include: "workflow/rules/cubes.smk"
include: "workflow/rules/analyses.smk"
include: "workflow/rules/samples.smk"
include: "workflow/rules/experiments.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        rules.write_index.output,
        [PLAN.file(output) for dataset in CONFIG.datasets for output in wanted(dataset)],
