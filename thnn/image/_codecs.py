"""Image files, by way of Pillow."""

import importlib
import warnings
from pathlib import Path
from typing import Any

from thnn._files import replacing
from thnn._typing import Array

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


def pillow(module: str = "Image") -> Any:
    try:
        return importlib.import_module(f"PIL.{module}")
    except ImportError as error:
        raise ImportError(f"{error}; install it with `pip install 'thnn[images]'`") from None


def black_and_white(image: Any) -> tuple[int, int]:
    """Return the range of the values that Pillow gives. It scales and inverts only up to 8 bits."""
    tags = image.tag_v2 if image.format == "TIFF" else {}
    bits, is_signed = tags.get(BITS, (16,))[0], SIGNED in tags.get(SAMPLE_FORMAT, ())
    if is_signed or (image.mode == "I" and bits > 16):
        kind = f"{'signed ' if is_signed else ''}{bits}-bit integers (mode {image.mode})"
        raise ValueError(f"it holds {kind}, whose range is not known; save it with 8 or 16 bits")
    if image.mode != "F" and not image.mode.startswith("I"):
        return 0, 255
    top = 1 if image.mode == "F" else 2**bits - 1
    return (top, 0) if tags.get(PHOTOMETRIC) == WHITE_IS_ZERO else (0, top)


def decode(path: Path) -> tuple[Any, tuple[int, int]]:
    """Return an image the way up that its camera was held, and its black and white."""
    module, operations = pillow(), pillow("ImageOps")
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            (image := module.open(file, formats=[*{*FORMATS.values()}])).load()
            # Pillow would write the other tags anew, and fail on any of an unexpected type.
            for tag in (exif := image.getexif()).keys() - {ORIENTATION}:
                del exif[tag]
            operations.exif_transpose(image, in_place=True)
            palette_mode = "RGBA" if "transparency" in image.info else None
            plain = image.convert(palette_mode) if image.mode == "P" else image
        except module.UnidentifiedImageError:
            raise ValueError("it is not an image") from None
        except Exception as error:  # each decoder has its own
            raise ValueError(f"it cannot be read: {error}") from error
    return plain, black_and_white(image)


def encode(path: Path, levels: Array, quality: int) -> None:
    """Write planes of bytes in the format that the suffix names. `quality` is for lossy ones."""
    kind = FORMATS[path.suffix.lower()]
    image = pillow().fromarray(levels[0] if len(levels) == 1 else levels.transpose(1, 2, 0))
    settings = {"quality": quality} if kind in ("JPEG", "WEBP") else {}
    with replacing(path) as file:
        try:
            image.save(file, kind, **settings)
        except ValueError as error:  # some formats limit the size
            raise ValueError(f"{path} cannot be written: {error}") from error
