"""Damaged files, and what must hold for any of them. The fuzzer uses these too."""

import io

from tests.t7.stored import record, stored
from tests.t7.test_legacy_layers import CASES
from tests.torch7 import RECORDED, dumps
from thnn import nn, t7
from thnn.t7._builder import Builder
from thnn.t7._parser import Record, Table, parse

ODD_VALUES = [None, True, 0, -1, 3, 2**62, 1e308, 0.5, float("nan"), "text", b"\xff"]


def samples():
    """Return small files with every kind of value, and most classes with rules of their own."""
    paths = [path for path in sorted(RECORDED.glob("format/*.t7")) if path.stem != "truncated"]
    files = [data for path in paths if len(data := path.read_bytes()) < 20_000]
    files += {case.name: stored(case.name, **case.fields) for case in CASES}.values()
    source, layer = nn.Identity()(), nn.Tanh()
    layers = [
        nn.gModule([source], [nn.CAddTable()(list(nn.SplitTable(0)(source).split(2)))]),
        nn.WeightNorm(nn.Linear(2, 2)),
        nn.IndexLinear(3, 2),
        nn.SpatialConvolutionMap(nn.tables.full(1, 2), 1, 1),
        nn.SpatialLPPooling(1, 2, 2, 2),
        nn.Transpose([0, 1]),
        nn.LookupTable(2, 2),
        record("nn.LanguageModel", net=layer, view1=layer, view2=layer),
        record("nn.LanguageModel", core=layer, lookup_table=layer),
        record("nn.DeepMask", trunk=layer, maskBranch=layer, scoreBranch=layer),
        record("nn.SharpMask", trunk=layer, refs={0: layer, 1: layer}, skpos=[1]),
    ]
    return files + [dumps(layer) for layer in layers]


def loads_or_is_refused(data, byteorder="little"):
    """Say whether bytes load. Any exception but FormatError is a fault, and is let through."""
    try:
        t7.load(io.BytesIO(data), byteorder=byteorder)
    except t7.FormatError:
        return False
    return True


def builds_or_is_refused(data, below):
    """Likewise for a sound file in which a few values are wrong, which bytes alone seldom give.

    `below(n)` makes each choice.
    """
    _, nodes = parse(io.BytesIO(data))
    tables = [node for node in nodes if isinstance(node, Table) and node.pairs]
    records = [node for node in nodes if isinstance(node, Record)]
    values = [value for table in tables for _, value in table.pairs]
    for _ in range(1 + below(4) if tables else 0):
        pairs, pool = tables[below(len(tables))].pairs, (ODD_VALUES, values, nodes)[below(3)]
        key, _ = pairs[position := below(len(pairs))]
        pairs[position] = key, pool[below(len(pool))]
    if records and not below(4):
        records[below(len(records))].name = records[below(len(records))].name
    try:
        Builder(nodes, len(data))
    except t7.FormatError:
        return False
    return True
