"""Every sample taken, kept as JSON so that separate invocations add up."""

import json
import os
import re
import statistics
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from .measure import Failure, Sample

VERSION = 1

# By case, and then by tool.
Samples = dict[str, dict[str, list[Sample]]]


@dataclass
class Suite:
    # When the invocation that ran it began.
    invocation: str
    machine: str
    versions: dict[str, str]
    samples: Samples


@dataclass
class Results:
    scale: float
    suites: dict[str, Suite]
    invocation: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    @staticmethod
    def load(path: Path, scale: float | None) -> "Results":
        """The stored results, which must be of this scale if one is given."""
        if not path.exists():
            return Results(scale or 1.0, {})
        try:
            stored = json.loads(path.read_text())
            if stored["version"] != VERSION:
                raise Failure(f"{path} has version {stored['version']}, not {VERSION}; choose another --out")
            results = Results(stored["scale"], {name: Suite(**suite) for name, suite in stored["suites"].items()})
        except (ValueError, KeyError, TypeError) as cause:
            raise Failure(f"{path} does not hold results ({cause!r}); remove it or choose another --out") from cause
        if scale not in (None, results.scale):
            raise Failure(f"{path} holds results at scale {results.scale}; remove it or choose another --out")
        return results

    def save(self, path: Path) -> None:
        suites = {name: asdict(suite) for name, suite in self.suites.items()}
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps({"version": VERSION, "scale": self.scale, "suites": suites}, indent=1) + "\n")
        draft.replace(path)

    def replace(self, name: str, samples: Samples, versions: dict[str, str]) -> None:
        """A suite is replaced whole, so that the two sides of its ratios come from one run."""
        self.suites[name] = Suite(self.invocation, machine(), versions, samples)

    def cases(self) -> Samples:
        return {case: tools for suite in self.suites.values() for case, tools in suite.samples.items()}

    def median(self, case: str, tool: str, figure: str) -> float:
        return statistics.median(sample[figure] for sample in self.cases()[case][tool])


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}, {memory:.0f} GiB"
