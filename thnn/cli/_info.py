"""Show how thnn was built and what it will use."""

from argparse import ArgumentParser, Namespace

import thnn


def add_arguments(parser: ArgumentParser) -> None:
    """There are none."""


def execute(arguments: Namespace) -> None:
    for name, value in thnn.build_info().items():
        print(f"{name}: {value}")
