"""This build beside a released one, to show whether it has become slower or larger."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from .bench import Bench, Given
from .measure import Sample
from .report import Row, table
from .results import Results
from .tools import OURS
from .workloads import Workload

RELEASED = "released"
# The suites that can be run in pairs, and those that are by default.
SUITES = ("wide", "layered", "scheduling", "growth", "million")
DEFAULT_SUITES = ("wide", "growth")
# A row is marked once its time or its memory is more than this many times the release's.
TOLERANCE = 1.05


class PairedBench(Bench):
    """Runs each workload with one binary straight after the other, and with no peer."""

    def __init__(self, binary: Path, released: Path, scratch: Path, scale: float, rounds: int) -> None:
        super().__init__(binary, scratch, scale, rounds, {}, Given())
        self.binaries[RELEASED] = released
        self.pairs_run: dict[str, int] = {}

    def pair(self, work: str) -> tuple[str, str]:
        """The two take turns to go first, since the second may find warmer caches or a busier disk."""
        self.pairs_run[work] = self.pairs_run.get(work, 0) + 1
        return (OURS, RELEASED) if self.pairs_run[work] % 2 else (RELEASED, OURS)

    def cycle(self, label: str, workload: Workload) -> None:
        for _ in range(self.rounds):
            for name in self.pair(label):
                self.cycle_with(name, label, workload)

    def stress(self, case: str, full: int, *flags: str) -> None:
        for name in self.pair(case):
            self.stress_with(name, case, full, *flags)


def markdown(results: Results) -> str:
    machines = "; ".join(sorted({suite.machine for suite in results.suites.values()}))
    headings = ["Work", "Pairs", "Time", "Time, least to most", "Host CPU", "Host peak", "Create rate", "Verdict"]
    parts = [
        f"This build over the released one, on {machines}. Each figure is the median of the pairs' ratios.\n",
        f"**Every workload is scaled by {results.scale}.**\n" * (results.scale != 1),
        table(headings, list(rows(results))),
    ]
    return "\n".join(filter(None, parts))


def rows(results: Results) -> Iterator[Row]:
    for case, samples in results.cases().items():
        pairs = list(zip(samples[OURS], samples[RELEASED], strict=True))
        times = ratios(pairs, "wall")
        time, cpu, peak = (median(ratios(pairs, figure)) for figure in ("wall", "host_cpu", "host_peak"))
        faults = [word for word, ratio in (("**slower**", time), ("**larger**", peak)) if ratio and ratio > TOLERANCE]
        verdict = ", ".join(faults) or ("met" if time and peak else "not measured")
        spread = f"{min(times):.2f} to {max(times):.2f}"
        rate = median([released["create"] / ours["create"] for ours, released in pairs if "create" in ours])
        yield [case, str(len(pairs)), shown(time), spread, shown(cpu), shown(peak), shown(rate), verdict]


def ratios(pairs: list[tuple[Sample, Sample]], figure: str) -> list[float]:
    """Leaves out a pair in which a command was too short to be measured."""
    return [ours[figure] / released[figure] for ours, released in pairs if ours[figure] and released[figure]]


def median(values: list[float]) -> float | None:
    return statistics.median(values) if values else None


def shown(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.3f}"
