"""The `thnn` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import thnn
from thnn import _demo, _digits

__all__ = ["main"]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="thnn", description=thnn.__doc__)
    parser.add_argument("--version", action="version", version=f"thnn {thnn.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    demo = commands.add_parser("demo", help="train LeNet on MNIST digits")
    demo.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="a folder with MNIST's four IDX files, gzipped or not (default: a built-in sample)",
    )
    commands.add_parser("info", help="show how thnn was built and what it will use")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    arguments = _parser().parse_args(argv)
    try:
        if arguments.command == "info":
            for name, value in thnn.build_info().items():
                print(f"{name}: {value}")
        else:
            folder = arguments.data
            _demo.run(*(_digits.load_sample() if folder is None else _digits.load_idx(folder)))
    except (_digits.DataError, OSError) as error:
        print(f"thnn: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
    return 0
