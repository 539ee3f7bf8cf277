"""Connection tables for SpatialConvolutionMap: rows of an input plane and an output plane."""

import numpy as np

import thnn
from thnn._typing import Array

__all__ = ["full", "oneToOne", "random"]


def full(nin: int, nout: int) -> Array:
    """Link every input plane to every output plane."""
    return _table(np.tile(np.arange(_count("nin", nin)), (_count("nout", nout), 1)))


def oneToOne(nfeat: int) -> Array:
    """Link each plane to itself."""
    return _table(np.arange(_count("nfeat", nfeat))[:, np.newaxis])


def random(nin: int, nout: int, nto: int) -> Array:
    """Link each output plane to `nto` different input planes, dealt from shuffled decks."""
    nin, nout, nto = _count("nin", nin), _count("nout", nout), _count("nto", nto)
    if nto > nin:
        raise ValueError(f"nn.tables.random: nto is {nto}, expected at most nin ({nin})")
    hands = nin // nto
    # Torch7 shuffles as soon as a deck runs out, needed or not, and so moves the random stream.
    decks = [thnn.default_generator.randperm(nin)[: hands * nto] for _ in range(nout // hands + 1)]
    return _table(np.reshape(decks, (-1, nto))[:nout])


def _table(sources: Array) -> Array:
    """Return the links, given a row of input planes for each output plane."""
    targets = np.repeat(np.arange(len(sources)), sources.shape[1])
    return np.column_stack([sources.ravel(), targets])


def _count(name: str, value: int) -> int:
    if value < 1 or value % 1:
        raise ValueError(f"nn.tables: {name} is {value}, expected a whole number from 1")
    return int(value)
