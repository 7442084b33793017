# Many images of one thing, to a template, clusters and a classifier.


include: "../inputs/images.smk"


checkpoint ingest_images:
    """Read a folder, a stack file or an example onto one grid."""
    input:
        keyed("ingest_images"),
    output:
        result="<results>/{name}/images.nc",
        classes="<results>/{name}/parts/classes.json",
    log:
        "<results>/{name}/logs/ingest_images.log",
    wildcard_constraints:
        name=names_of("images"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=40, most=4000, size=source_megabytes),
        runtime=minutes(per_gb=60, size=source_megabytes),
    params:
        settings=settings_for("images", "mask", "compare_by", *ImageReading.model_fields),
        leave_out=drawn_among_images,
        origin=origin,
        command=command,
    shell:
        "{params.command}"


rule simulate_images:
    """Draw noisy random warps of the first image."""
    input:
        keyed("simulate_images", images=made_by("ingest_images")),
    output:
        result="<results>/{name}/simulated.nc",
    log:
        "<results>/{name}/logs/simulate_images.log",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=200, most=8000),
        runtime=minutes(per_gb=1000),
    params:
        settings=settings_for("simulate", "seed"),
        command=command,
    shell:
        "{params.command}"


rule compute_direct_mean:
    """Align the images of some classes to their own mean."""
    input:
        keyed("compute_direct_mean", images=images_of),
    output:
        result="<results>/{name}/parts/direct_mean-{part}.nc",
    log:
        "<results>/{name}/logs/compute_direct_mean-{part}.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=16)
    resources:
        mem_mb=memory(per_mb=3),
        runtime=minutes(per_gb=60),
    params:
        settings=settings_for("align_on", "pose", "matching", *GROUPING_KEYS),
        command=command,
    shell:
        "{params.command}"


rule estimate_template:
    """Refine those means into templates, with each image's warp and the modes of variation."""
    input:
        keyed("estimate_template", images=images_of, start=made_by("compute_direct_mean")),
    output:
        result="<results>/{name}/parts/template-{part}.nc",
    log:
        "<results>/{name}/logs/estimate_template-{part}.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=16)
    resources:
        mem_mb=memory(per_mb=3),
        runtime=minutes(per_gb=60),
    params:
        settings=settings_for(*TEMPLATE_KEYS),
        command=command,
    shell:
        "{params.command}"


rule match_share:
    """Match a large template onto a share of its images, for one round."""
    input:
        keyed("match_share", images=images_of, last=last_round),
    output:
        result="<results>/{name}/parts/matches-{part}-{round}-{share}.nc",
    log:
        "<results>/{name}/logs/match_share-{part}-{round}-{share}.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=16)
    resources:
        mem_mb=memory(per_mb=3, most=8000),
        runtime=minutes(per_gb=10),
    params:
        settings=settings_for(*TEMPLATE_KEYS),
        n_shares=n_shares,
        command=command,
    shell:
        "{params.command}"


rule average_shares:
    """End that round: what estimate_template does in one job for a smaller group."""
    input:
        keyed("average_shares", images=images_of, last=last_round, shares=shares_of_round),
    output:
        result="<results>/{name}/parts/round-{part}-{round}.nc",
    log:
        "<results>/{name}/logs/average_shares-{part}-{round}.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=16)
    resources:
        mem_mb=memory(per_mb=3, most=8000),
        runtime=minutes(per_gb=20),
    params:
        settings=settings_for(*TEMPLATE_KEYS),
        command=command,
    shell:
        "{params.command}"


rule cluster_images:
    """Split each of some classes by k-means under the warping distance."""
    input:
        keyed("cluster_images", images=images_of),
    output:
        result="<results>/{name}/parts/clusters-{part}.nc",
    log:
        "<results>/{name}/logs/cluster_images-{part}.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=16)
    resources:
        mem_mb=memory(per_mb=4),
        runtime=minutes(per_gb=600),
    params:
        settings=settings_for(
            "n_clusters", "align_on", "pose", "matching", "template", "seed", *GROUPING_KEYS
        ),
        command=command,
    shell:
        "{params.command}"


rule gather_parts:
    """Join what the jobs of one stage found for their classes."""
    input:
        keyed("gather_parts", parts=parts_of_stage),
    output:
        result="<results>/{name}/{stage}.nc",
    log:
        "<results>/{name}/logs/gather_parts-{stage}.log",
    wildcard_constraints:
        stage="direct_mean|template|clusters",
    localrule: True
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=3),
        runtime=minutes(),
    params:
        command=command,
    shell:
        "{params.command}"


rule export_images:
    """Align the images, and write them and the templates in everyday formats."""
    input:
        keyed("export_images", images=images_of, template=gathered("template")),
    output:
        result="<results>/{name}/aligned.nc",
    log:
        "<results>/{name}/logs/export_images.log",
    wildcard_constraints:
        name=names_of("images"),
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=16)
    resources:
        mem_mb=memory(per_mb=2),
        runtime=minutes(per_gb=30),
    params:
        command=command,
    shell:
        "{params.command}"


rule export_clusters:
    """Write each image's cluster as a table."""
    input:
        keyed("export_clusters", clusters=gathered("clusters")),
    output:
        table="<results>/{name}/clusters.csv",
    log:
        "<results>/{name}/logs/export_clusters.log",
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


rule classify_split:
    """Train and test every classifier on one split."""
    input:
        keyed("classify_split", images=images_of),
    output:
        result="<results>/{name}/parts/classification-{part}.nc",
    log:
        "<results>/{name}/logs/classify_split-{part}.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=16)
    resources:
        mem_mb=memory(per_mb=4, least=2000),
        runtime=minutes(per_gb=600),
    params:
        settings=settings_for("classification", "align_on", "pose", "seed"),
        command=command,
    shell:
        "{params.command}"


rule summarise_splits:
    """Give each classifier's error over the splits."""
    input:
        keyed("summarise_splits", splits=splits_of),
    output:
        result="<results>/{name}/classification.nc",
        table="<results>/{name}/classification.csv",
        confused="<results>/{name}/confused.csv",
    log:
        "<results>/{name}/logs/summarise_splits.log",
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


rule label_images:
    """Label new images with the default classifier."""
    input:
        keyed("label_images", images=images_of),
    output:
        result="<results>/{name}/predictions.nc",
        table="<results>/{name}/predictions.csv",
    log:
        "<results>/{name}/logs/label_images.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=16)
    resources:
        mem_mb=memory(per_mb=4, least=3000),
        runtime=minutes(per_gb=600),
    params:
        settings=settings_for("apply_to", "variable", "pixel_size", "align_on", "pose", "seed"),
        command=command,
    shell:
        "{params.command}"
