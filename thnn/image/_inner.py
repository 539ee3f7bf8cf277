"""What the command line uses of this package beyond its public names."""

from thnn.image._codecs import FORMATS, decode, encode, pillow

__all__ = ["FORMATS", "decode", "encode", "pillow"]
