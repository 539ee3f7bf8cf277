"""Run a checkpoint's model, or an ONNX file, on arrays or images."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from pathlib import Path

from thnn.cli import _arrays, _images, _options
from thnn.cli._errors import CommandError, complain
from thnn.cli._images import is_image
from thnn.cli._onnx import OnnxRunner, is_onnx
from thnn.cli._progress import Progress
from thnn.cli._runner import CheckpointRunner
from thnn.image._inner import FORMATS

SUFFIXES = (*_arrays.SUFFIXES, *FORMATS)


def seed(text: str) -> int:
    if not 0 <= (number := int(text)) < 1 << 32:
        raise ArgumentTypeError(f"{text} is not from 0 to {(1 << 32) - 1}")
    return number


def add_arguments(parser: ArgumentParser) -> None:
    _options.add_checkpoint(parser, "the model, if there are several", onnx=True)
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="+",
        metavar="INPUT",
        help="a .npy file, a .npz file with a table of inputs, or an image",
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        help="a .npy, .npz or image file; for several inputs, a folder",
    )
    parser.add_argument(
        "--format",
        choices=[suffix[1:] for suffix in SUFFIXES],
        metavar="SUFFIX",
        help="the kind of file to put in a folder, such as png (default: npy, or npz for a table)",
    )
    parser.add_argument("--layer", metavar="PATH", help="write this layer's output instead")
    parser.add_argument(
        "--batch",
        action=BooleanOptionalAction,
        help="add a batch axis to the input and take it off the output (default: for images)",
    )
    parser.add_argument(
        "--train-mode",
        action="store_true",
        help="use dropout and each input's own statistics, as pix2pix does",
    )
    parser.add_argument("--seed", type=seed, default=0, help="for random layers (default: 0)")
    parser.add_argument(
        "--profile",
        action="store_true",
        help="print the time, FLOP/s and method of each step, for the first input",
    )
    _options.add_dtype(parser, "the type to compute in")
    _images.add_arguments(parser)


def execute(arguments: Namespace) -> None:
    if arguments.profile and (arguments.layer or arguments.train_mode):
        raise CommandError(
            "--profile is for a frozen model, and so not for --layer or --train-mode"
        )
    sources = arguments.inputs
    for source in sources:
        check_suffix(source)
    folder = output_folder(arguments)
    suffix = arguments.format or "npy"
    targets = [folder / f"{x.stem}.{suffix}" if folder else Path(arguments.output) for x in sources]
    # The output decides between .npy and .npz, so both names must be free.
    flexible = bool(folder) and not arguments.format
    check_targets(arguments, targets, [x.with_suffix(".npz") for x in targets if flexible])
    coding = _images.Coding.given(arguments, any(map(is_image, [*sources, *targets])))
    runner = (OnnxRunner if is_onnx(arguments.file) else CheckpointRunner)(arguments, coding)

    progress, failures = Progress(len(sources), sys.stderr), 0
    for source, target in zip(sources, targets, strict=True):
        try:
            output = runner.process(source)
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            is_table = isinstance(output, list)
            runner.write(target.with_suffix(".npz") if flexible and is_table else target, output)
        except CommandError as error:  # one bad file should not cost the rest
            if len(sources) == 1:
                raise CommandError(f"{source}: {error}") from error
            progress.erase()
            complain(CommandError(f"{source}: {error}"))
            failures += 1
        except BaseException:
            progress.erase()
            raise
        if len(sources) > 1 and progress.advance():
            progress.draw(f"{progress.done:,} of {len(sources):,}")
    if failures:
        raise CommandError(f"{failures:,} of {len(sources):,} inputs failed")


def output_folder(arguments: Namespace) -> Path | None:
    """Return what -o names, unless that is a file."""
    output = Path(arguments.output)
    if output.is_dir() or arguments.output.endswith(os.sep):
        return output
    if len(arguments.inputs) > 1:
        if output.suffix.lower() in SUFFIXES or output.exists():
            raise CommandError(f"-o is the file {output}, but several inputs need a folder")
        return output
    if arguments.format:
        raise CommandError(f"--format is for a folder of outputs, as in -o {output}{os.sep}")
    check_suffix(output)
    return None


def check_targets(arguments: Namespace, targets: list[Path], alternatives: list[Path]) -> None:
    """Make sure that no output takes the place of another, or of an input."""
    first: dict[Path, Path] = {}
    for source, target in zip(arguments.inputs, targets, strict=True):
        if first.setdefault(target, source) != source:
            raise CommandError(f"{first[target]} and {source} would both be written to {target}")
    _options.protect([arguments.file, *arguments.inputs], targets + alternatives)


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise CommandError(f"{path}: expected a name that ends in one of {' '.join(SUFFIXES)}")
