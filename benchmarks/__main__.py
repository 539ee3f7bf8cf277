"""Times thnn beside its peers, after checking that their results agree. Needs Linux."""

import argparse
import contextlib
import itertools
import os
import platform
import re
import sys
from pathlib import Path

from benchmarks import tables
from benchmarks.case import Workload
from benchmarks.contenders import ISA_ENVIRONMENT
from benchmarks.limits import ROOT, measure_limits
from benchmarks.results import Run, Section
from benchmarks.runner import ContenderError, Process, measure
from benchmarks.workloads import GROUPS, select


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, epilog=tables.LEGEND
    )
    option = parser.add_argument
    option("pattern", nargs="?", default="", help="a regular expression, sought in workload names")
    keys = [group.key for group in GROUPS]
    option("-g", "--group", action="append", choices=keys, help="only this group; may be repeated")
    option("-t", "--threads", action="append", type=positive, help="may be repeated (1 and all)")
    option("--isa", choices=ISA_ENVIRONMENT, default="native", help="hold thnn and PyTorch to this")
    option("--rounds", type=positive, help="rounds per workload (3 to 7, by its length)")
    option("--list", action="store_true", help="print the workloads' names and stop")
    option("--json", type=Path, default=ROOT / "build/bench.json", help="(build/bench.json)")
    option("--load", type=Path, metavar="JSON", help="report on a saved run, and time nothing")
    option("--markdown", action="store_true", help="print the report as Markdown tables")
    option("--chart", type=Path, metavar="SVG", help="draw the groups' means")
    return parser


def processor() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text("utf-8"))
    return names[0] if names else platform.machine()


def benchmark(workloads: list[Workload], thread_counts: list[int], rounds: int | None) -> Run:
    """Measure the workloads, and show each on standard error as it finishes."""

    def show(text: str) -> None:
        print(text, file=sys.stderr)

    with contextlib.ExitStack() as stack:
        needed = dict.fromkeys(name for each in workloads for name in each.case.contenders)
        processes = {
            name: stack.enter_context(contextlib.closing(Process(name))) for name in needed
        }
        libraries = dict.fromkeys(process.ask("describe") for process in processes.values())
        run = Run(processor(), list(libraries))
        show(tables.describe_run(run))
        for threads in thread_counts:
            limits = measure_limits(threads)
            run.limits.append(limits)
            show(tables.describe_limits(limits))
            for group, members in itertools.groupby(workloads, lambda workload: workload.group):
                title = f"{group.title}, {tables.on_threads(threads)}"
                headings = [title, *list(tables.RESULT_COLUMNS)[1:]]
                show(f"\n{tables.terminal_row(headings, tables.RESULT_COLUMNS)}")
                results = []
                for workload in members:
                    results.append(measure(workload, processes, limits, rounds))
                    cells = tables.result_cells(results[-1])
                    show(tables.terminal_row(cells, tables.RESULT_COLUMNS))
                run.sections.append(Section(group.title, group.target, results, group.floor))
            show("")
    return run


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    try:
        workloads = select(options.pattern, options.group)
    except ValueError as error:
        parser.error(str(error))
    if options.list:
        print("\n".join(f"{each.group.key:12} {each.name}" for each in workloads))
        return 0

    if options.load:
        try:
            run = Run.load(options.load)
        except (OSError, ValueError, KeyError, TypeError) as error:
            parser.error(f"cannot read a run from {options.load}: {error}")
    else:
        os.environ.update(ISA_ENVIRONMENT[options.isa])
        thread_counts = sorted(set(options.threads or (1, len(os.sched_getaffinity(0)))))
        try:
            run = benchmark(workloads, thread_counts, options.rounds)
        except ContenderError as error:
            sys.exit(f"cannot start {error}")
        run.save(options.json)

    print(tables.markdown(run) if options.markdown else tables.terminal_summary(run))
    if options.chart:
        from benchmarks import chart  # matplotlib is slow to import

        chart.draw(run, options.chart)
    return int(any(section.summary.failed for section in run.sections))


if __name__ == "__main__":
    sys.exit(main())
