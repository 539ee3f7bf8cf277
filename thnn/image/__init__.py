"""Torch7's image package, on arrays of (planes, height, width) or (height, width)."""

from thnn import _public
from thnn.image._color import rgb2y, rgb2yuv, yuv2rgb
from thnn.image._display import minmax, toDisplayTensor
from thnn.image._files import load, save
from thnn.image._filters import convolve, gaussian, gaussian1D
from thnn.image._geometry import crop, hflip, rotate, translate, vflip
from thnn.image._scale import scale

__all__ = [
    "convolve",
    "crop",
    "gaussian",
    "gaussian1D",
    "hflip",
    "load",
    "minmax",
    "rgb2y",
    "rgb2yuv",
    "rotate",
    "save",
    "scale",
    "toDisplayTensor",
    "translate",
    "vflip",
    "yuv2rgb",
]

_public.publish(__name__)
