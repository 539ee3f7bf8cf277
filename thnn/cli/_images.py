"""Pictures to planes of numbers, and back."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from thnn._typing import Array
from thnn.cli._errors import CommandError
from thnn.cli._model import shape_text
from thnn.cli._options import sizes
from thnn.image import scale as resized
from thnn.image._inner import FORMATS, decode, encode, pillow

QUALITY = 95


def numbers(text: str) -> tuple[float, ...]:
    values = tuple(map(float, text.split(",")))
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise ArgumentTypeError(f"{text!r} is neither one number nor three")
    return values


def factors(text: str) -> tuple[float, ...]:
    if 0 in (values := numbers(text)):
        raise ArgumentTypeError("it cannot be 0")
    return values


def height_and_width(text: str) -> tuple[int, ...]:
    if len(size := sizes(text)) != 2:
        raise ArgumentTypeError(f"{text!r} is not a height and a width, such as 224,224")
    return size


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "images",
        "A pixel p from 0 to 1 enters the model as (p * SCALE - MEAN) / STD, and the reverse makes "
        "an output image. Each takes one number, or three in the order of --channels.",
    )
    group.add_argument("--scale", type=factors, help="the value of white (default: 1)")
    group.add_argument("--mean", type=numbers, help="(default: 0)")
    group.add_argument("--std", type=factors, help="(default: 1)")
    group.add_argument(
        "--channels",
        choices=["rgb", "bgr", "gray"],
        help="(default: gray if the first convolution takes one plane, else rgb)",
    )
    group.add_argument(
        "--resize", type=height_and_width, metavar="H,W", help="stretch each image to this size"
    )
    group.add_argument(
        "--resample",
        choices=["pillow", "torch"],
        help="how to --resize: torch gives the numbers of Torch7's image.scale (default: pillow)",
    )


def is_image(path: Path) -> bool:
    return path.suffix.lower() in FORMATS


@dataclass
class Coding:
    """How a model sees pixels."""

    channels: str | None = None
    scale: tuple[float, ...] = (1,)
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)
    resize: tuple[int, ...] | None = None
    resample: str = "pillow"

    @classmethod
    def given(cls, arguments: Namespace, has_images: bool) -> Self:
        options = {field.name: getattr(arguments, field.name) for field in fields(cls)}
        options = {name: value for name, value in options.items() if value is not None}
        if has_images:
            pillow()  # its absence is better told before a large model loads
        elif options:
            raise CommandError(f"--{next(iter(options))} is for images, and no file is one")
        if arguments.resample and not arguments.resize:
            raise CommandError("--resample needs --resize")
        return cls(**options)

    def terms(self, planes: int) -> list[Array]:
        terms = {"scale": self.scale, "mean": self.mean, "std": self.std}
        for name, values in terms.items():
            if len(values) > planes:
                raise CommandError(f"--{name} has three numbers, but the image is gray")
        return [np.reshape(values, (-1, 1, 1)) for values in terms.values()]

    def read(self, path: Path) -> Array:
        """Return an image as (planes, height, width)."""
        try:
            image, (black, white) = decode(path)
        except ValueError as error:
            raise CommandError(str(error)) from error
        is_deep = white != 255 or black != 0
        image = image.convert("F" if is_deep else "L" if self.channels == "gray" else "RGB")
        if self.resize and self.resample == "pillow":
            image = image.resize(self.resize[::-1], pillow().Resampling.BILINEAR)
        levels = np.atleast_3d(np.asarray(image, float)).transpose(2, 0, 1)
        pixels = (levels - black) / (white - black)
        if self.resize and self.resample == "torch":
            pixels = resized(pixels, *self.resize[::-1])
        planes = 1 if self.channels == "gray" else 3
        pixels = np.broadcast_to(pixels, (planes, *pixels.shape[1:]))
        scale, mean, std = self.terms(planes)
        coded: Array = ((pixels[::-1] if self.channels == "bgr" else pixels) * scale - mean) / std
        return coded

    def write(self, path: Path, output: Any) -> None:
        shape = getattr(output, "shape", ())
        if len(shape) < 2 or shape[:-2] not in ((), (1,), (3,), (1, 1), (1, 3)) or 0 in shape:
            raise CommandError(
                f"the output is {shape_text(output)}, but an image is 1xHxW or 3xHxW; "
                "write a .npy or .npz file"
            )
        if np.isnan(output).any():
            raise CommandError("the output holds NaN, which an image cannot; write a .npy file")
        planes = output.reshape(-1, *shape[-2:])
        scale, mean, std = self.terms(len(planes))
        levels = np.rint(np.clip((planes * std + mean) / scale, 0, 1) * 255).astype(np.uint8)
        try:
            encode(path, levels[::-1] if self.channels == "bgr" else levels, QUALITY)
        except ValueError as error:
            raise CommandError(str(error)) from error
