"""Telling from its first bytes what a file is."""

import re

from thnn.t7._format import FormatError
from thnn.t7._source import AsciiSource, BinarySource, ByteOrder, CrlfSource

# A first tag. The file may be cut off within it.
BINARY = {"little": rb"[\0-\x08](\0\0\0|\0*\Z)", "big": rb"\0\0\0[\0-\x08]|\0+\Z"}
# A tag, and the number that follows any but nil.
ASCII = rb"0\n|[1-8]\n(\Z|[-+.\w]+(\n|\Z))"

LOOKALIKES = {
    rb"PK\x03\x04": "a zip archive, such as a PyTorch checkpoint or an .npz file",
    rb"\x80[\x02-\x05]": "a Python pickle, such as a PyTorch checkpoint",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy .npy file",
    rb'(?s).{4}\0\0\0\0\{"': "a safetensors file",
    rb"\x1f\x8b": "compressed with gzip; unpack it first",
    rb"BZh\d": "compressed with bzip2; unpack it first",
    rb"\xfd7zXZ": "compressed with xz; unpack it first",
    rb"version https://git-lfs": "a Git LFS pointer; `git lfs pull` fetches the real file",
    rb"(?i)\s*<(!doctype|html)": "text, a web page; the download may have failed",
    rb"\xef\xbb\xbf|\xff\xfe|\xfe\xff": "text that starts with a byte order mark",
    rb"\0\0\0[\x01-\x08]": "big-endian; pass byteorder='big' to thnn.t7.load",
    rb"[\x01-\x08]\0\0\0": "little-endian; leave byteorder at its default",
    rb"[\t\n\r -~][^\0-\x08\x0e-\x1f]*\Z": "text",
    rb"\Z": "empty",
}


def identify(head: bytes, byteorder: ByteOrder) -> type[BinarySource]:
    """Return what reads the `.t7` file that starts with `head`, or raise what it is instead."""
    if re.match(ASCII, head):
        return AsciiSource
    if re.match(ASCII, head.replace(b"\r\n", b"\n").removesuffix(b"\r")):
        return CrlfSource
    if re.match(BINARY[byteorder], head):
        return BinarySource
    kinds = (f"it is {kind}" for sign, kind in LOOKALIKES.items() if re.match(sign, head))
    raise FormatError(f"not a .t7 file: {next(kinds, f'it starts with {head[:8]!r}')}")
