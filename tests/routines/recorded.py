"""Reads the recorded cases, and lays each of their calls out with all that it needs."""

import json
import math
from dataclasses import dataclass

import numpy as np

from tests.support import ROOT

FOLDER = ROOT / "tests/recorded/routines"
SIGNATURES = json.loads((FOLDER / "signatures.json").read_text())


@dataclass
class Call:
    case: str
    routine: str
    given: dict  # by argument name; outputs are absent, unless they are None or presized
    expected: dict  # by argument name
    raises: bool
    random: bool


def read_call(case, call, known, pools):
    """Resolve one call from the tensors `known` so far, and add its results to them."""
    results = resolve(call.get("expect", {}), pools)
    given, expected = {}, {}
    for spec, value in zip(SIGNATURES[call["routine"]], call["args"], strict=True):
        key = spec["name"] + "_" * bool(spec.get("python_keyword"))
        if not isinstance(value, str):
            given[key] = value
        elif spec["role"] != "scratch" and not spec.get("unused"):
            if value in results:
                expected[key] = results[value]
            if spec.get("presized"):
                given[key] = np.full((results | known).get(value, np.empty(0)).shape, np.nan)
            elif spec["role"] != "out":
                given[key] = known.get(value, np.empty(0))
    known.update(results)
    flags = bool(call.get("raises")), "check" in call
    return Call(case, call["routine"], given, expected, *flags)


def resolve(references, pools):
    return {
        name: pools[pool][offset : offset + math.prod(shape)].reshape(shape)
        for name, (pool, offset, shape) in references.items()
    }


def read_calls():
    calls = {name: [] for name in SIGNATURES}
    for path in sorted(FOLDER.glob("*.npz")):
        with np.load(path) as archive:
            pools = {k: v.astype(float if v.dtype.kind == "f" else int) for k, v in archive.items()}
        for case in json.loads(path.with_suffix(".json").read_text()):
            known = resolve(case["given"], pools)
            for call in case["calls"]:
                calls[call["routine"]].append(read_call(case["name"], call, known, pools))
    return calls


CALLS = read_calls()
