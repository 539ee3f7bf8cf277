"""Reading the cases recorded from Torch7."""

import io
import json

import numpy as np

from tests.support import ROOT
from thnn import nn, t7
from thnn.t7._parser import parse

RECORDED = ROOT / "tests" / "recorded" / "torch7"


def manifest(folder):
    return json.loads((RECORDED / folder / "manifest.json").read_text("utf-8"))


def cases(*folders):
    """Return the cases by name, each with the `path` of its file."""
    return {
        case["name"]: case | {"path": RECORDED / folder / case["file"]}
        for folder in folders
        for case in manifest(folder)["cases"]
    }


def dumps(value, format="binary"):
    t7.save(file := io.BytesIO(), value, format)
    return file.getvalue()


def loads(data):
    return t7.load(io.BytesIO(data))


def as_stored(data):
    """Return a file's tables and records as Lua would see them."""
    return parse(io.BytesIO(data))[0]


def assert_same(got, expected, tol, flat=False):
    """Compare numbers, arrays and lists of them. With `flat`, shapes are free."""
    if isinstance(expected, list):
        assert isinstance(got, list)
        for pair in zip(got, expected, strict=True):
            assert_same(*pair, tol, flat)
        return
    assert isinstance(got, np.ndarray if isinstance(expected, np.ndarray) else float)
    # Indices, and the zero gradients that go with them, may have any dtype.
    if isinstance(expected, np.ndarray) and expected.dtype.kind == "f" and expected.any():
        assert got.dtype == expected.dtype
    if flat:
        got, expected = got.ravel(), expected.ravel()
    assert np.shape(got) == np.shape(expected)
    np.testing.assert_allclose(np.asarray(got, float), expected, rtol=tol, atol=tol)


def evaluate(expr, named=None):
    """Return the value or the module that an expression in a manifest describes."""
    named = {} if named is None else named
    match expr:
        case list():
            return [evaluate(item, named) for item in expr]
        case {"number": text}:
            return float(text)
        case {"bytes": digits}:
            return bytes.fromhex(digits)
        case {"array": values, "dtype": dtype, "shape": shape}:
            return np.array(evaluate(values), dtype).reshape(shape)
        case {"size": sizes}:
            return tuple(sizes)
        case {"dict": pairs}:
            return dict(pairs)
        case {"tables": name, "args": args}:
            return getattr(nn.tables, name)(*args)
        case {"ref": name}:
            module = named[name]
        case {"nodes": _}:
            module = wire(expr, named)
        case {"class": name, "args": args}:
            module = getattr(nn, name)(*evaluate(args, named))
        case _:
            return expr
    for step in expr.get("then", ()):
        if "set" in step:
            setattr(module, step["set"], evaluate(step["value"], named))
        elif step["call"] == "clone":
            module = module.clone(*step["args"])
        else:
            getattr(module, step["call"])(*evaluate(step["args"], named))
    named[expr.get("id")] = module
    return module


def wire(graph, named):
    nodes = []
    for node in graph["nodes"]:
        match node:
            case {"split": source, "n": count}:
                parts = nodes[source].split(count)
                nodes += parts if isinstance(parts, list | tuple) else [parts]
            case {"module": module, "inputs": []}:
                nodes.append(evaluate(module, named)())
            case {"module": module, "inputs": [source]}:
                nodes.append(evaluate(module, named)(nodes[source]))
            case {"module": module, "inputs": sources}:
                nodes.append(evaluate(module, named)([nodes[i] for i in sources]))
    return nn.gModule([nodes[i] for i in graph["inputs"]], [nodes[i] for i in graph["outputs"]])
