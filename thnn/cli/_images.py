"""Pictures to planes of numbers, and back."""

import math
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from thnn._files import replacing
from thnn._typing import Array
from thnn.cli._errors import CommandError, optional
from thnn.cli._model import shape_text
from thnn.cli._options import sizes

FORMATS = {
    ".bmp": "BMP",
    ".jpeg": "JPEG",
    ".jpg": "JPEG",
    ".pgm": "PPM",
    ".png": "PNG",
    ".ppm": "PPM",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
}
# Tags of TIFF and EXIF, and some of their values
BITS, PHOTOMETRIC, ORIENTATION, SAMPLE_FORMAT = 258, 262, 274, 339
WHITE_IS_ZERO, SIGNED = 0, 2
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


def is_image(path: Path) -> bool:
    return path.suffix.lower() in FORMATS


def pillow() -> Any:
    return optional("PIL.Image", "images")


@dataclass
class Coding:
    """How a model sees pixels."""

    channels: str | None = None
    scale: tuple[float, ...] = (1,)
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)
    resize: tuple[int, ...] | None = None

    @classmethod
    def given(cls, arguments: Namespace, has_images: bool) -> Self:
        options = {field.name: getattr(arguments, field.name) for field in fields(cls)}
        options = {name: value for name, value in options.items() if value is not None}
        if has_images:
            pillow()  # its absence is better told before a large model loads
        elif options:
            raise CommandError(f"--{next(iter(options))} is for images, and no file is one")
        return cls(**options)

    def terms(self, planes: int) -> list[Array]:
        terms = {"scale": self.scale, "mean": self.mean, "std": self.std}
        for name, values in terms.items():
            if len(values) > planes:
                raise CommandError(f"--{name} has three numbers, but the image is gray")
        return [np.reshape(values, (-1, 1, 1)) for values in terms.values()]

    def read(self, path: Path) -> Array:
        """Return an image as (planes, height, width)."""
        image, (black, white) = decoded(path)
        is_deep = white != 255 or black != 0
        image = image.convert("F" if is_deep else "L" if self.channels == "gray" else "RGB")
        if self.resize:
            image = image.resize(self.resize[::-1], pillow().Resampling.BILINEAR)
        levels = np.atleast_3d(np.asarray(image, float)).transpose(2, 0, 1)
        pixels = (levels - black) / (white - black)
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
        pixels = (levels[::-1] if self.channels == "bgr" else levels).transpose(1, 2, 0)
        image = pillow().fromarray(pixels if len(planes) == 3 else pixels[..., 0])
        with replacing(path) as file:
            try:
                image.save(file, FORMATS[path.suffix.lower()], **lossy_settings(path))
            except ValueError as error:  # some formats limit the size
                raise CommandError(f"{path} cannot be written: {error}") from error


def lossy_settings(path: Path) -> dict[str, int]:
    return {"quality": QUALITY} if FORMATS[path.suffix.lower()] in ("JPEG", "WEBP") else {}


def black_and_white(image: Any) -> tuple[int, int]:
    """Return the range of the values that Pillow gives. It scales and inverts only up to 8 bits."""
    tags = image.tag_v2 if image.format == "TIFF" else {}
    bits, is_signed = tags.get(BITS, (16,))[0], SIGNED in tags.get(SAMPLE_FORMAT, ())
    if is_signed or (image.mode == "I" and bits > 16):
        kind = f"{'signed ' if is_signed else ''}{bits}-bit integers (mode {image.mode})"
        raise CommandError(f"it holds {kind}, whose range is not known; save it with 8 or 16 bits")
    if image.mode != "F" and not image.mode.startswith("I"):
        return 0, 255
    top = 1 if image.mode == "F" else 2**bits - 1
    return (top, 0) if tags.get(PHOTOMETRIC) == WHITE_IS_ZERO else (0, top)


def decoded(path: Path) -> tuple[Any, tuple[int, int]]:
    """Return an image the way up that its camera was held, and its black and white."""
    module, operations = pillow(), optional("PIL.ImageOps", "images")
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            (image := module.open(file, formats=[*{*FORMATS.values()}])).load()
            # Pillow would write the other tags anew, and fail on any of an unexpected type.
            for tag in (exif := image.getexif()).keys() - {ORIENTATION}:
                del exif[tag]
            operations.exif_transpose(image, in_place=True)
            plain = image.convert("RGBA") if image.mode == "P" else image
        except module.UnidentifiedImageError:
            raise CommandError("it is not an image") from None
        except Exception as error:  # each decoder has its own
            raise CommandError(f"it cannot be read: {error}") from error
    return plain, black_and_white(image)
