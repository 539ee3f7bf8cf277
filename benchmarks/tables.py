"""A run as tables, for a terminal or in Markdown."""

from benchmarks.case import THNN
from benchmarks.limits import Limits
from benchmarks.results import Result, Run, Summary

# Each column's heading, and its width in a terminal.
RESULT_COLUMNS = {
    "workload": 52,
    "thnn": 8,
    "peer": 8,
    "ratio": 6,
    "other": 8,
    "ratio ": 6,
    "thnn's rate": 12,
    "limit": 5,
    "peer's": 6,
    "+MB": 5,
    "peer's ": 7,
}
SUMMARY_COLUMNS = {
    "group": 23,
    "threads": 7,
    "workloads": 9,
    "mean": 6,
    "target": 6,
    "minimum": 7,
    "vs the fastest": 14,
    "verdict": 17,
}
LEGEND = (
    "A ratio is the peer's time over thnn's, and a mean is geometric. For networks the peer is "
    "the faster of ONNX Runtime and OpenVINO, and for products that of PyTorch and NumPy; `other` "
    "is the slower. Elsewhere it is PyTorch on channels-last input. "
    "`limit` is the share reached of FMA peak "
    "or of copy bandwidth at the same footprint, with operations counted by the textbook method. "
    "`+MB` is peak memory beyond arguments and results."
)


def duration(seconds: float) -> str:
    for unit, scale in (("ns", 1e9), ("µs", 1e6), ("ms", 1e3)):
        if seconds * scale < 999.5:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s"


def on_threads(count: int) -> str:
    return f"{count} thread{'s' * (count > 1)}"


def describe_run(run: Run) -> str:
    return f"{', '.join(run.libraries)} on {run.processor}"


def describe_limits(limits: Limits) -> str:
    return (
        f"{on_threads(limits.threads)}: FMA peak {limits.flops / 1e9:.0f} GFLOP/s in float32; copy "
        f"{max(limits.bandwidths) / 1e9:.0f} GB/s in cache, "
        f"{limits.bandwidths[-1] / 1e9:.0f} GB/s over {limits.footprints[-1] >> 20} MB"
    )


def result_cells(result: Result) -> list[str]:
    if result.failure:
        return [result.name, f"FAILED {result.failure}"]
    seconds, pair = result.seconds, (THNN, result.peer)
    cells = [result.name, duration(seconds[THNN])]
    for other in (result.peer, next((name for name in seconds if name not in pair), "")):
        timed = other in seconds
        cells += [duration(seconds[other]), f"{result.ratio(other):.2f}"] if timed else ["", ""]
    work, unit = (result.flops, "GFLOP/s") if result.bound == "fma" else (result.traffic, "GB/s")
    return [
        *cells,
        f"{work / seconds[THNN] / 1e9:.0f} {unit}",
        *(f"{result.limit_seconds / seconds[name]:.0%}" for name in pair),
        *(f"{result.extra_bytes[name] / 2**20:.1f}" for name in pair),
    ]


def summary_cells(summary: Summary) -> list[str]:
    ratios = summary.mean, summary.target, summary.minimum, summary.mean_against_best
    return [
        *(summary.title, str(summary.threads), str(summary.workloads)),
        *("" if ratio is None else f"{ratio:.2f}" for ratio in ratios),
        summary.verdict,
    ]


def terminal_row(cells: list[str], columns: dict[str, int]) -> str:
    first, *widths = columns.values()
    return " ".join([cells[0].ljust(first), *map(str.rjust, cells[1:], widths)])


def terminal_summary(run: Run) -> str:
    rows = [list(SUMMARY_COLUMNS), *(summary_cells(section.summary) for section in run.sections)]
    return "\n".join(terminal_row(row, SUMMARY_COLUMNS) for row in rows)


def markdown_table(columns: dict[str, int], rows: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(columns) - 1)]
    headings = [heading.strip() for heading in columns]
    escaped = ([cell.replace("|", r"\|") for cell in row] for row in (headings, rule, *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped)


def markdown(run: Run) -> str:
    blocks = [
        f"{describe_run(run)}.",
        "\n".join(f"- {describe_limits(limits)}" for limits in run.limits),
        LEGEND,
        markdown_table(SUMMARY_COLUMNS, [summary_cells(each.summary) for each in run.sections]),
    ]
    for section in run.sections:
        blocks.append(f"### {section.title}, {on_threads(section.summary.threads)}")
        blocks.append(markdown_table(RESULT_COLUMNS, list(map(result_cells, section.results))))
    return "\n\n".join(blocks)
