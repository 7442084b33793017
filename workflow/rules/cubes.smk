# A hyperspectral cube, to a map of its materials.

from warpmix.settings.reading import CubeReading


rule ingest_cube:
    """Read a cube, with its spectral axis and positions."""
    input:
        ORIGIN,
    output:
        result="<results>/{name}/cube.nc",
    log:
        "<results>/{name}/logs/ingest_cube.log",
    wildcard_constraints:
        name=names_of("cube"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=4, most=4000, size=source_megabytes),
        runtime=minutes(per_gb=10, size=source_megabytes),
    params:
        settings=settings_for("cube", *CubeReading.model_fields),
        files=files_for("cube"),
        code=code_of("ingest_cube"),
    script:
        "../../scripts/ingest_cube.py"


rule preprocess_cube:
    """Mark missing data, and run the preprocessing steps."""
    input:
        cube=rules.ingest_cube.output.result,
    output:
        result="<results>/{name}/preprocessed.nc",
    log:
        "<results>/{name}/logs/preprocess_cube.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=64)
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=30),
    params:
        settings=settings_for("preprocessing", "mask"),
        files=files_for("mask"),
        code=code_of("preprocess_cube"),
    script:
        "../../scripts/preprocess_cube.py"


rule reduce_cube:
    """Turn each spectrum into a few features."""
    input:
        preprocessed=rules.preprocess_cube.output.result,
    output:
        result="<results>/{name}/features.nc",
    log:
        "<results>/{name}/logs/reduce_cube.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=64)
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=10),
    params:
        settings=settings_for("reduction", "seed"),
        code=code_of("reduce_cube"),
    script:
        "../../scripts/reduce_cube.py"


rule sweep_block:
    """Fit every structure and penalty for a block of K."""
    input:
        features=rules.reduce_cube.output.result,
    output:
        result="<results>/{name}/sweep/K{first}-{last}.nc",
    log:
        "<results>/{name}/logs/sweep_block-K{first}-{last}.log",
    wildcard_constraints:
        first=r"\d+",
        last=r"\d+",
    priority: lambda wildcards: int(wildcards.first)  # The slowest blocks start first.
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=40)
    resources:
        mem_mb=memory(per_mb=120),
        runtime=minutes(per_gb=2000),
    params:
        settings=settings_for("sweep", "seed"),
        code=code_of("sweep_block"),
    script:
        "../../scripts/sweep_block.py"


rule select_model:
    """Finish the contenders, choose one, and keep the best map for every K."""
    input:
        features=rules.reduce_cube.output.result,
        blocks=blocks_of,
    output:
        result="<results>/{name}/selection.nc",
    log:
        "<results>/{name}/logs/select_model.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=1)
    resources:
        mem_mb=memory(per_mb=120),
        runtime=minutes(per_gb=2000),
    params:
        settings=settings_for("n_classes", "sweep", "selection"),
        code=code_of("select_model"),
    script:
        "../../scripts/select_model.py"


rule describe_classes:
    """Add each class's area, spectrum and distinctive bands."""
    input:
        cube=rules.ingest_cube.output.result,
        preprocessed=rules.preprocess_cube.output.result,
        selection=rules.select_model.output.result,
    output:
        result="<results>/{name}/segmentation.nc",
    log:
        "<results>/{name}/logs/describe_classes.log",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=64)
    resources:
        mem_mb=memory(per_mb=1, most=3000),
        runtime=minutes(per_gb=5),
    params:
        settings=settings_for("reference"),
        files=files_for("reference"),
        code=code_of("describe_classes"),
    script:
        "../../scripts/describe_classes.py"


rule export_segmentation:
    """Write the map and the class spectra in everyday formats."""
    input:
        segmentation=rules.describe_classes.output.result,
    output:
        folder=directory("<results>/{name}/exports"),
    log:
        "<results>/{name}/logs/export_segmentation.log",
    wildcard_constraints:
        name=names_of("cube"),
    localrule: True
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=2),
        runtime=minutes(),
    params:
        code=code_of("export_segmentation"),
    script:
        "../../scripts/export_segmentation.py"


rule apply_model:
    """Label another cube with this one's preprocessing and classes."""
    input:
        segmentation=rules.describe_classes.output.result,
    output:
        result="<results>/{name}/applied/{other}/segmentation.nc",
        folder=directory("<results>/{name}/applied/{other}/exports"),
    log:
        "<results>/{name}/logs/apply_model-{other}.log",
    wildcard_constraints:
        other="[^/]+",
    conda:
        CONDA
    threads: threads_by_size(mb_per_thread=64)
    resources:
        mem_mb=memory(per_mb=10, least=3000),
        runtime=minutes(per_gb=100),
    params:
        settings=settings_for(*CubeReading.model_fields),
        cube=cube_to_label,
        files=lambda wildcards: provenance.fingerprint([cube_to_label(wildcards)]),
        code=code_of("apply_model"),
    script:
        "../../scripts/apply_model.py"


rule map_cell:
    """Draw one cell of the sweep, such as cells/K6_VVV_0.nc, as a map."""
    input:
        features=rules.reduce_cube.output.result,
        block=block_of_cell,
    output:
        result="<results>/{name}/cells/K{k}_{structure}_{penalty}.nc",
        picture="<results>/{name}/cells/K{k}_{structure}_{penalty}.png",
    log:
        "<results>/{name}/logs/map_cell-K{k}_{structure}_{penalty}.log",
    wildcard_constraints:
        k=r"\d+",
        structure="[EVI]{3}",
        penalty=r"\d+(\.\d+)?",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=memory(per_mb=30),
        runtime=minutes(per_gb=100),
    params:
        settings=settings_for("sweep"),
        code=code_of("map_cell"),
    script:
        "../../scripts/map_cell.py"
