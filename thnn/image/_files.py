"""Loading and saving with Torch's planes and levels."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from thnn._typing import Array
from thnn.image._arguments import picture, reals, require_choice
from thnn.image._codecs import FORMATS, decode, encode
from thnn.image._color import rgb2y

TYPES = {"byte": np.uint8, "float": np.float32, "double": np.float64}
FORMATS_WITH_ALPHA = "PNG", "TIFF", "WEBP"
QUALITY = 75
# Torch rounds down. This much of a level keeps k / 255 from becoming k - 1, even in float32.
SLACK = 1e-4


def load(
    filename: str | os.PathLike[str], depth: int | None = None, tensortype: str | None = None
) -> Array:
    """Read an image as (planes, height, width), with the file's planes unless `depth` is 1 or 3.

    The type is "double" or "float", from 0 to 1, or "byte". As in Torch7, a colour file read with
    a depth of 1 gives (height, width).
    """
    require_choice("depth", depth, (None, 1, 3))
    require_choice("tensortype", tensortype := tensortype or "double", TYPES)
    try:
        image, (black, white) = decode(Path(filename))
    except ValueError as error:
        raise ValueError(f"{filename}: {error}") from error
    if (black, white) == (0, 255) and image.mode not in ("LA", "RGBA"):
        image = image.convert("L" if image.mode in ("1", "L") else "RGB")
    levels = np.atleast_3d(np.asarray(image, np.float64)).transpose(2, 0, 1)
    pixels = (levels - black) / (white - black)
    if tensortype == "byte":  # the high byte of a deeper level
        pixels = (pixels * 256).clip(0, 255)
    pixels = pixels.astype(TYPES[tensortype], order="C")
    if depth is None:
        return pixels
    if len(pixels) < 3:
        return pixels[:1].repeat(depth, 0)
    return pixels[:3] if depth == 3 else rgb2y(pixels).squeeze(0)


def save(filename: str | os.PathLike[str], tensor: Any) -> None:
    """Write bytes, or numbers clipped to 0 to 1, in the format that the suffix names.

    The planes are gray, gray and alpha, RGB, or RGB and alpha.
    """
    path, image = Path(filename), picture(tensor, "tensor")
    require_choice("the suffix", suffix := path.suffix.lower(), FORMATS)
    planes = image.reshape(-1, *image.shape[-2:])
    counts = (1, 2, 3, 4) if FORMATS[suffix] in FORMATS_WITH_ALPHA else (1, 3)
    require_choice(f"the number of planes for {suffix}", len(planes), counts)
    if planes.dtype != np.uint8:
        if np.isnan(reals(planes)).any():
            raise ValueError("tensor holds NaN, which an image cannot")
        planes = (planes.clip(0, 1).astype(np.float64) * 255 + SLACK).astype(np.uint8)
    encode(path, planes, QUALITY)
