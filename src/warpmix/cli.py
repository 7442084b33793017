"""The `warpmix` command: it writes a config and runs the bundled workflow."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from warpmix import __version__
from warpmix.errors import PREFIX, InputError
from warpmix.pipeline.worker import start_worker


def main(arguments: Sequence[str] | None = None) -> int:
    """The rest of the package is imported late, so that the worker warms up meanwhile."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    gc.set_threshold(1_000_000)  # Importing makes many objects and no garbage.
    try:
        if arguments[:1] == ["run"] and arguments[1:] not in (["-h"], ["--help"], ["--version"]):
            from warpmix.pipeline.launch import run_snakemake

            run_snakemake(arguments[1:])
        options = parse_arguments(arguments)
        start_worker(["images" if "images" in options else "cube"])
        from warpmix.pipeline.launch import run_on_dataset

        return run_on_dataset(dataset_of(options), options.output, options.cores, options.profile)
    except (InputError, OSError) as error:
        print(f"{PREFIX}{error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{PREFIX}stopped; the same command goes on from here", file=sys.stderr)
        return 130
    finally:
        gc.freeze()  # Spares the interpreter a search of every library as it ends.


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    return _parser().parse_args(arguments)


def dataset_of(options: argparse.Namespace) -> dict[str, Any]:
    """The config's entry. Its paths are absolute, since the workflow runs in another folder."""
    from warpmix.settings.base import merged
    from warpmix.settings.config import name_after, parse_dataset
    from warpmix.settings.paths import with_absolute_sources

    given = {key: value for key, value in vars(options).items() if value is not None}
    dataset = {key: value for key, value in given.items() if key not in ("set", "output", "cores", "profile")}
    for setting in options.set:
        dataset = merged(dataset, setting)
    source = dataset["images" if "images" in dataset else "cube"]
    if isinstance(source, list) and len(source) == 1:
        source = dataset["cube"] = source[0]
    dataset = {"name": name_after(_namesake(source)), **dataset}
    return with_absolute_sources(dataset, parse_dataset(dataset).model_dump())


def _namesake(source: str | list[str]) -> str:
    """What the results are named after: the source, or the folder that holds many."""
    first = source if isinstance(source, str) else source[0]
    if first.startswith("example:"):
        return first if isinstance(source, str) else "samples"
    if isinstance(source, list):
        return os.path.commonpath([os.path.dirname(os.path.abspath(each)) for each in source])  # noqa: PTH100, PTH120
    path = Path(os.path.abspath(source))  # noqa: PTH100 (a link keeps its own name)
    return str(next(each for each in (path, *path.parents) if each.exists()))


def _cores(text: str) -> int:
    if text != "all" and not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"write a number or `all`, not {text!r}")
    from warpmix.parallel import core_count

    return core_count() if text == "all" else int(text)


def _setting(text: str) -> dict[str, Any]:
    """`sweep.proportions=quadtree` as nested keys."""
    import yaml

    keys, equals, written = text.partition("=")
    try:
        value = yaml.safe_load(written)
    except yaml.YAMLError:
        equals = ""
    if not equals:
        raise argparse.ArgumentTypeError(f"write KEY=VALUE with the value in YAML, not {text!r}")
    for key in reversed(keys.split(".")):
        value = {key: value}
    return value


def _class_counts(text: str) -> int | dict[str, int]:
    least, dash, most = text.partition("-")
    try:
        return {"min": int(least), "max": int(most)} if dash else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write a number or a range such as 2-12, not {text!r}") from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "warpmix", description="Sharp mean images, and maps of materials from hyperspectral cubes."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, text: str, **options: Any) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text, **options)

    template = command("template", "Build a sharp mean image, and the warps onto it, from many images.")
    template.add_argument(
        "images", metavar="FOLDER", help="a folder (sub-folders are classes) or a stack file"
    )
    _add_common_options(template)
    template.add_argument("--n-clusters", type=int, metavar="K", help="also split each class into K clusters")
    template.add_argument("--classes", metavar="TABLE", help="a table of file names and their classes")
    template.add_argument("--apply-to", metavar="FOLDER", help="other images to classify")
    _add_measurement_options(template)

    segment = command("segment", "Map the materials of a hyperspectral cube.")
    segment.add_argument(
        "cube",
        nargs="+",
        metavar="FILE",
        help="ENVI, NetCDF, HDF5, MATLAB, TIFF, text or a vendor's file; several, or a folder, share classes",
    )
    _add_common_options(segment)
    segment.add_argument(
        "--n-classes",
        type=_class_counts,
        metavar="K",
        help="a number, or a range such as 2-12 (default: chosen)",
    )
    segment.add_argument("--reference", metavar="FILE", help="true labels to score the map against")
    segment.add_argument("--annotations", metavar="FILE", help="a picture or table of a few labelled pixels")
    segment.add_argument(
        "--new-classes", action="store_const", const=True, help="add classes for what is not annotated"
    )
    segment.add_argument("--apply-to", nargs="+", metavar="FILE", help="other cubes to label alike")
    segment.add_argument("--class-names", nargs="+", metavar="NAME", help="in order; equal names merge")
    segment.add_argument(
        "--unmix",
        dest="unmixing",
        nargs="?",
        const=True,
        type=lambda text: int(text) if text.isdecimal() else text,
        metavar="N|FILE",
        help="also find pure spectra and their abundances: how many, or a file of them (default: chosen)",
    )
    segment.add_argument("--library", metavar="FILE", help="spectra to identify classes and components by")
    segment.add_argument("--particles", action="store_const", const=True, help="measure connected regions")

    run = command(
        "run",
        "Run the workflow on a config file, or on the examples.",
        usage="warpmix run [CONFIG.yaml] [--profile slurm] [SNAKEMAKE OPTIONS]",
        epilog="Every option goes to Snakemake; `snakemake --help` lists them.",
    )
    for each in (parser, template, segment, run):
        each.add_argument("--version", action="version", version=f"warpmix {__version__}")
    return parser


def _add_measurement_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("measurements").add_argument
    add(
        "--common-template",
        action="store_const",
        const=True,
        help="one for all classes; map where they differ",
    )
    add("--compare-by", metavar="COLUMN", help="compare by this column of the table of classes, such as age")
    add("--landmarks", nargs="+", metavar="FILE", help="CSV or TPS points to carry to every image")
    add("--regions", nargs="+", metavar="FILE", help="label maps to carry to every image, and measure")
    add(
        "--drawn-on",
        metavar="IMAGE",
        help="what those were drawn on, if their names do not say (the template)",
    )
    add("--atlas", metavar="FILE", help="register to this template.nc, picture or volume; build no template")


def _add_common_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-o", "--output", type=Path, default=Path("results"), metavar="OUT", help="writes OUT/NAME/ (results)"
    )
    add("--name", default=argparse.SUPPRESS, help="the NAME of the results (the source's stem)")
    add("--method", choices=["default", "paper"], help="`paper` is the method as published")
    add("--seed", type=int, help="seeds every random draw")
    add("--mask", metavar="FILE", help="an image that is zero where pixels are to be left out")
    add("--variable", metavar="NAME", help="the array to read, in a file that holds several")
    add("--set", type=_setting, action="append", default=[], metavar="KEY=VALUE", help="any other config key")
    add("-c", "--cores", type=_cores, default="all", metavar="N", help="cores to use (all)")
    add("--profile", help="submit to a cluster: slurm, generic, or the folder of a Snakemake profile")
