"""A way to load that keeps the released names of a file's tensors."""

from pathlib import Path
from typing import Any

from thnn import rnn
from thnn.t7 import legacy
from thnn.t7._load import read

# `thnn convert` named the tensors in these before they could run, by the fields as stored.
LEGACY = """
    AffineGridGeneratorBHWD AffineTransformMatrixGenerator BatchBRNN BiRnnJoin BilinearSamplerBHWD
    CaptionModel CudnnRNN DenseConnectLayerCustom LinearNoBias LstmLayer Serial SharedParallelTable
    SpatialReSamplingEx SpatialUpSampling TemporalConvolution
"""
LEFT_AS_STORED = (
    *(getattr(rnn, name) for name in rnn.__all__),
    *(getattr(legacy, name) for name in LEGACY.split()),
)


def load_for_tensors(file: Path) -> Any:
    return read(file, "little", LEFT_AS_STORED)
