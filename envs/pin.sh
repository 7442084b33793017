#!/bin/sh
# Rewrite requirements.txt and conda.yaml from pyproject.toml. Needs uv; pass --upgrade for newer versions.
set -eu
cd "$(dirname "$0")"
extras="--extra examples --extra vendors --extra volumes --extra geo --extra microscopy"
plain="--quiet --no-header --no-annotate --python-version 3.11 $extras"
uv pip compile ../pyproject.toml $plain --extra dev --output-file requirements.txt "$@"
{
    echo "# For --sdm conda; written by pin.sh. Jobs import warpmix itself from the installation that runs them."
    printf 'channels:\n  - conda-forge\ndependencies:\n  - python=3.11\n  - pip\n  - pip:\n'
    uv pip compile ../pyproject.toml $plain --no-deps --constraint requirements.txt |
        grep -v '^snakemake-' | sed 's/^/      - /'
} > conda.yaml
