# Many images of one thing, to a template, clusters and a classifier.

from warpmix.settings.reading import ImageReading


checkpoint ingest_images:
    """Read a folder, a stack file or an example onto one grid."""
    input:
        ORIGIN,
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
        settings=settings_for("images", "mask", *ImageReading.model_fields),
        files=files_for("images", "mask", "classes"),
        code=code_of("ingest_images"),
    script:
        "../../scripts/ingest_images.py"


rule simulate_images:
    """Draw noisy random warps of the first image."""
    input:
        images=rules.ingest_images.output.result,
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
        code=code_of("simulate_images"),
    script:
        "../../scripts/simulate_images.py"


rule compute_direct_mean:
    """Align the images of some classes to their own mean."""
    input:
        images=images_of,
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
        settings=settings_for("matching", "per_class", "classes_per_job"),
        code=code_of("compute_direct_mean"),
    script:
        "../../scripts/compute_direct_mean.py"


rule estimate_template:
    """Refine those means into templates, with each image's warp and the modes of variation."""
    input:
        images=images_of,
        start=rules.compute_direct_mean.output.result,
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
        settings=settings_for("matching", "template", "per_class", "classes_per_job"),
        code=code_of("estimate_template"),
    script:
        "../../scripts/estimate_template.py"


rule cluster_images:
    """Split each of some classes by k-means under the warping distance."""
    input:
        images=images_of,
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
        settings=settings_for("n_clusters", "matching", "template", "seed", "per_class", "classes_per_job"),
        code=code_of("cluster_images"),
    script:
        "../../scripts/cluster_images.py"


rule gather_parts:
    """Join what the jobs of one stage found for their classes."""
    input:
        parts=parts_of_stage,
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
        code=code_of("gather_parts"),
    script:
        "../../scripts/gather_parts.py"


rule export_images:
    """Align the images, and write them and the templates in everyday formats."""
    input:
        images=images_of,
        template="<results>/{name}/template.nc",
    output:
        result="<results>/{name}/aligned.nc",
        folder=directory("<results>/{name}/exports"),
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
        code=code_of("export_images"),
    script:
        "../../scripts/export_images.py"


rule export_clusters:
    """Write each image's cluster as a table."""
    input:
        clusters="<results>/{name}/clusters.nc",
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
        code=code_of("export_clusters"),
    script:
        "../../scripts/export_clusters.py"


rule classify_split:
    """Train and test every classifier on one split."""
    input:
        images=images_of,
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
        settings=settings_for("classification", "seed"),
        code=code_of("classify_split"),
    script:
        "../../scripts/classify_split.py"


rule summarise_splits:
    """Give each classifier's error over the splits."""
    input:
        splits=splits_of,
    output:
        result="<results>/{name}/classification.nc",
        table="<results>/{name}/classification.csv",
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
        code=code_of("summarise_splits"),
    script:
        "../../scripts/summarise_splits.py"


rule label_images:
    """Label new images with the default classifier."""
    input:
        images=images_of,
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
        settings=settings_for("apply_to", "variable", "seed"),
        files=files_for("apply_to"),
        code=code_of("label_images"),
    script:
        "../../scripts/label_images.py"
