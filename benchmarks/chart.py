"""The README's chart: each group's mean ratio to its best peer, by number of threads."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.results import Run
from benchmarks.tables import describe_run, on_threads

INK = "#768390"  # legible on light pages and on dark ones
BARS = ("#2f81f7", "#9cc7ff", "#1a4f9c")
STYLE = {
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "thnn",  # the same run gives the same file
    "axes.prop_cycle": matplotlib.cycler(color=BARS),
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
}


@matplotlib.rc_context(STYLE)
def draw(run: Run, path: Path) -> None:
    """Draw the groups in which no workload failed."""
    summaries = [section.summary for section in run.sections if not section.summary.failed]
    titles = list(dict.fromkeys(summary.title for summary in summaries))
    counts = sorted({summary.threads for summary in summaries})
    figure = Figure(figsize=(7, 1.2 + 0.34 * len(titles)), layout="constrained")
    axes = figure.subplots()
    for index, threads in enumerate(counts):
        shown = [summary for summary in summaries if summary.threads == threads]
        height = 0.8 / len(counts)
        rows = [titles.index(summary.title) - 0.4 + (index + 0.5) * height for summary in shown]
        means = [summary.mean_against_best for summary in shown]
        bars = axes.barh(rows, means, height, label=on_threads(threads))
        axes.bar_label(bars, fmt="%.1f\N{MULTIPLICATION SIGN}", padding=3, fontsize=8)
    axes.axvline(1, color=INK, linewidth=0.8, linestyle="--")
    axes.set_xticks([1], ["same speed"])
    axes.set_yticks(range(len(titles)), titles)
    axes.invert_yaxis()
    axes.margins(x=0.08, y=0.02)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    measure = "Speed-up over the fastest peer and layout, geometric mean"
    axes.set_xlabel("\n".join([measure, describe_run(run).replace(" on ", "\non ")]), fontsize=8)
    figure.legend(loc="outside upper right", ncols=len(counts) or 1, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, format="svg", transparent=True, metadata={"Date": None, "Creator": None})
