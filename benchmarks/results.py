"""The record of a run: comparing outputs, summing up times, and the JSON file."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.case import THNN
from benchmarks.limits import Limits

TOLERANCES = {"float32": 1e-4, "float64": 1e-10, "int64": 0}  # of a result's largest magnitude


def disagreement(results: list[np.ndarray], expected: list[np.ndarray]) -> str | None:
    """Say how two contenders' results differ, if they do.

    Axes of length 1 are ignored, integers must be equal, and NaN never agrees.
    """
    if len(results) != len(expected):
        return f"{len(results)} results, expected {len(expected)}"
    for index, (got, wanted) in enumerate(zip(results, expected, strict=True)):
        if got.squeeze().shape != wanted.squeeze().shape or got.dtype != wanted.dtype:
            return (
                f"result {index} is {got.dtype} {got.shape}, expected {wanted.dtype} {wanted.shape}"
            )
        error, largest = np.abs(got.squeeze() - wanted.squeeze()).max(), np.abs(wanted).max()
        allowed = TOLERANCES[wanted.dtype.name] * largest
        if not error <= allowed < np.inf:
            return f"result {index} is off by {error:.3g}, on values up to {largest:.3g}"
    return None


@dataclass
class Result:
    """One workload on one number of threads. The dictionaries are keyed by contender."""

    group: str
    name: str
    threads: int
    peer: str
    failure: str | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    rounds: dict[str, list[float]] = field(default_factory=dict)
    extra_bytes: dict[str, int] = field(default_factory=dict)
    flops: int = 0
    traffic: int = 0
    bound: str = ""
    limit_seconds: float = 0.0

    def ratio(self, contender: str) -> float:
        """Return a contender's time over thnn's."""
        return self.seconds[contender] / self.seconds[THNN]


@dataclass(frozen=True)
class Summary:
    """One group on one number of threads. The ratios are None if every workload failed."""

    title: str
    threads: int
    target: float
    workloads: int
    failed: int
    mean: float | None
    minimum: float | None
    mean_against_best: float | None  # for each workload, the fastest of the other contenders
    floor: float

    @property
    def verdict(self) -> str:
        if self.failed or self.mean is None or self.minimum is None:
            return f"{self.failed} failed"
        if self.mean < self.target:
            return "below target"
        return "met" if self.minimum >= self.floor else f"minimum below {self.floor}"


def summarize(title: str, target: float, results: list[Result], floor: float = 0.9) -> Summary:
    timed = [result for result in results if not result.failure]
    ratios = [result.ratio(result.peer) for result in timed]
    against_best = [min(map(result.ratio, result.seconds.keys() - {THNN})) for result in timed]
    return Summary(
        title,
        results[0].threads,
        target,
        workloads=len(results),
        failed=len(results) - len(timed),
        mean=statistics.geometric_mean(ratios) if timed else None,
        minimum=min(ratios, default=None),
        mean_against_best=statistics.geometric_mean(against_best) if timed else None,
        floor=floor,
    )


@dataclass
class Section:
    """The results of one group on one number of threads."""

    title: str
    target: float
    results: list[Result]
    floor: float = 0.9

    @property
    def summary(self) -> Summary:
        return summarize(self.title, self.target, self.results, self.floor)


@dataclass
class Run:
    processor: str
    libraries: list[str]
    limits: list[Limits] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n", "utf-8")

    @classmethod
    def load(cls, path: Path) -> "Run":
        saved = json.loads(path.read_text("utf-8"))
        sections = [
            Section(**each | {"results": [Result(**row) for row in each["results"]]})
            for each in saved["sections"]
        ]
        limits = [Limits(**each) for each in saved["limits"]]
        return cls(saved["processor"], saved["libraries"], limits, sections)
