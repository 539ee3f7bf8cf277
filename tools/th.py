"""Writes the entry points of the two drop-in libraries, from the headers and from what differs.

A host's routine takes thnn's arguments, after an unused state. Each row of a table is a pattern for
routines' names, and its keywords change that. They name arguments, and their values are C, in the
words of ``src_c/th/adapters.h``, where ``_`` is what would be passed otherwise.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from tools.headers import Argument, Routine


class Row(NamedTuple):
    pattern: str
    passes: dict[str, str] | None = None  # for these arguments
    lacks: dict[str, str] | None = None  # the host has not these, so the value is passed
    adds: dict[str, str] | None = None  # declarations that the host has before these arguments
    calls: str = ""  # in the place of the routine, with the bridge first


@dataclass(frozen=True)
class Host:
    name: str
    absent: str | None  # a pattern for the modules that it does not have
    rows: list[Row]


FROM_ONE = "lowered(&b, _, ALL_COLUMNS)"
COMMON = [
    Row("RReLU_updateOutput", calls="random_relu"),
    Row("Sqrt_updateOutput", {"eps": "0"}),
    Row("SparseLinear_(?!legacy)", dict.fromkeys(("input", "lastInput"), "lowered(&b, _, 2)")),
    Row("SparseLinear_legacy", dict.fromkeys(("input", "lastInput"), "lowered(&b, _, 1)")),
    Row(
        "(Threshold|HardTanh|LeakyReLU|RReLU)_updateGradInput",
        {"input": "inplace ? shaped_like(_, gradOutput) : _"},
    ),
    Row("(Log)?SoftMax_updateGradInput", {"gradOutput": "shaped_like(_, output)"}),
    Row("(IndexLinear|LookupTable)_acc", {"gradOutput": "as_batch(_)"}),
]
ATEN = Host("aten", None, COMMON)
TORCH7 = Host(
    "torch7",
    "Im2Col|Col2Im|Temporal(UpSampling|Re)|Volumetric(Adaptive|Grid)",
    [
        *COMMON,
        # It counts from 1.
        Row("(Spatial)?ClassNLL|Multi(Label)?Margin", {"target": FROM_ONE}),
        Row("ClassNLL", {"ignore_index": "_ - (_ > INT64_MIN)"}),
        Row("GatedLinear", {"dim": "_ > 0 ? _ - 1 : INT64_MAX"}),
        Row("LookupTable", {"input": FROM_ONE, "idx": FROM_ONE, "paddingValue": "_ - 1L"}),
        Row(".*ConvolutionMap", {"connTable": FROM_ONE}),
        Row("(Spatial(Dilated)?|.*Fractional)MaxPooling_updateOutput", {"indices": "raised(_)"}),
        Row("(Spatial(Dilated)?|.*Fractional)MaxPooling_updateGradInput", {"indices": FROM_ONE}),
        Row("SpatialMaxUnpooling", {"indices": FROM_ONE}),
        Row("SpatialAdaptiveMaxPooling_updateOutput", calls="adaptive_maxima"),
        Row(
            "SpatialAdaptiveMaxPooling_updateGradInput",
            {"indices": "adaptive_places(&b, _, input)"},
        ),
        # Its header is a year older.
        Row("(?!Margin).*Criterion", lacks={"reduce": "true", "gradOutput": "one(&b)"}),
        Row("SpatialClassNLL", lacks={"ignore_index": "INT64_MIN"}),
        Row("(Log)?SoftMax_updateOutput", lacks={"dim": "class_axis(input)"}),
        Row("(Log)?SoftMax_updateGradInput", lacks={"dim": "class_axis(output)"}),
        Row("SpatialGridSampler", lacks={"padding_mode": "0"}),
        Row("(Sigmoid|Tanh|ELU)_updateGradInput", adds={"gradOutput": "th_tensor *input"}),
        Row("ELU", lacks={"scale": "1"}),
        Row(
            "ELU_updateGradInput",
            {"output": "inplace ? shaped_like(_, gradOutput) : _"},
            adds={"": "bool inplace"},
        ),
        Row("PReLU_update", adds={"": "int64_t nOutputPlane"}),
        Row(
            "PReLU_acc",
            adds={"scale": "th_tensor *buffer, th_tensor *buffer2, int64_t nOutputPlane"},
        ),
        Row("VolumetricConvolutionMM_(updateOutput|acc)", lacks={"fgradInput": "NULL"}),
        *(
            Row(
                f"VolumetricFull.*_{passes}",
                lacks={f"k{x}": f"length_of({w}, {i})" for i, x in enumerate("THW", 2)},
            )
            for passes, w in (("update", "weight"), ("acc", "gradWeight"))
        ),
        Row(
            "SpatialDepthWise",
            dict.fromkeys(("weight", "gradWeight"), "depthwise_filters(_, kH, kW)"),
        ),
    ],
)
HOSTS = TORCH7, ATEN

STATELESS = "unfolded"
LONGS = re.compile(r"(.*\.ignore_index|.*SoftMax_.*\.dim|.*\.keysOffset|.*Local_.*\.(in|out)put)")
RESULTS = {"output": "input", "gradInput": "gradOutput"}  # and what they become in place


def declaration(routine: Routine, argument: Argument) -> str:
    name, ctype = argument.c_name, argument.ctype
    if ctype == "int64_t" and not LONGS.match(f"{routine.name}.{name}"):
        return f"int {name}"
    if ctype == "thnn_generator":
        return f"void *{name}"
    return f"th_tensor *{name}" if ctype.startswith("thnn_") else f"{ctype} {name}"


def converted(argument: Argument, in_place: bool) -> str:
    name, ctype = argument.c_name, argument.ctype
    if ctype == "thnn_unused":
        return "NULL"
    if ctype == "thnn_out" and in_place and name in RESULTS:
        return f"result_of(&b, {name}, {RESULTS[name]}, inplace)"
    if ctype.startswith("thnn_") and ctype != "thnn_generator":
        return f"{'integers' if 'int64' in argument.text else 'reals'}(&b, {name})"
    return name


def entry_points(routine: Routine, host: Host) -> str:
    """Return one definition, and a function that exports it for each dtype."""
    rows = [row for row in host.rows if re.match(row.pattern, routine.name)]
    passes, lacks, adds = (
        {k: v for row in rows for k, v in (row[i] or {}).items()} for i in (1, 2, 3)
    )
    declared = []
    for a in routine.arguments:
        declared += adds.get(a.c_name), a.c_name not in lacks and declaration(routine, a)
    parameters = ", ".join(each for each in (*declared, adds.get("")) if each)
    names = re.findall(r"(\w+)(?:,|$)", parameters)
    passed = [
        lacks.get(a.c_name)
        or re.sub(r"\b_\b", converted(a, "inplace" in names), passes.get(a.c_name, "_"))
        for a in routine.arguments
    ]
    call = next((f"{row.calls}(&b, " for row in rows if row.calls), f"thnn_{routine.name}(")
    state = "" if routine.module.title == STATELESS else "void *state, "
    lines = [
        f"static void {routine.name}(thnn_dtype dtype, {parameters})",
        "{\n    bridge b;\n    do\n        bridge_open(&b, dtype);",
        f"    while (bridge_close(&b, {call}{', '.join(passed)})));\n}}",
    ]
    for title, dtype in ("Float", "THNN_FLOAT32"), ("Double", "THNN_FLOAT64"):
        lines.append(f"EXPORTED void THNN_{title}{routine.name}({state}{parameters})")
        lines.append(f"{{ {routine.name}({dtype}, {', '.join(names)}); }}")
    return "\n".join(lines)


def source(routines: list[Routine], host: Host) -> str:
    """Return the whole C file."""
    own = [
        r
        for r in routines
        if not (r.is_extension or (host.absent and re.match(host.absent, r.name)))
    ]
    return "\n\n".join(['#include "th/adapters.h"', *(entry_points(r, host) for r in own)]) + "\n"
