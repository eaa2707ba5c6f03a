"""One suite's run. The tools take turns within each round, so that a drifting machine slows them alike."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from .measure import Sample, expect
from .results import Samples
from .tools import OURS, PEERS, PULUMI, SHIPPED, TUNED, OpenTofu, Pulumi, Stepwright, Tool, clean_environment
from .workloads import Workload

PHASES = ("create", "no-op", "update", "destroy")


@dataclass(frozen=True)
class Given:
    """What some suites need, and the benchmark neither fetches nor builds."""

    public_modules: Path | None = None
    pulumi: Path | None = None
    pulumi_home: Path | None = None


class Bench:
    def __init__(
        self, binary: Path, scratch: Path, scale: float, rounds: int, limits: Mapping[str, int], given: Given
    ) -> None:
        self.scratch, self.scale, self.rounds, self.limits, self.given = scratch, scale, rounds, limits, given
        # Each build of Stepwright, by the name that its samples have.
        self.binaries = {OURS: binary}
        self.environment = clean_environment() | {"XDG_CACHE_HOME": str(scratch / "cache")}
        self.samples: Samples = {}
        self.versions: dict[str, str] = {}

    def size(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def turns(self, *names: str) -> Iterator[str]:
        return (name for turn in range(self.rounds) for name in names if turn < self.limits.get(name, self.rounds))

    def tool(self, name: str, workload: Workload | None = None) -> Tool:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        tool: Tool
        if name in self.binaries:
            tool = Stepwright(str(self.binaries[name]), folder, self.environment)
        elif name == PULUMI and self.given.pulumi:
            # Its language hosts lie beside it.
            path = os.pathsep.join([self.environment["PATH"], str(self.given.pulumi.parent)])
            tool = Pulumi(str(self.given.pulumi), folder, self.environment | {"PATH": path})
        else:
            tool = OpenTofu(PEERS[name], folder, self.environment)
        if name not in self.versions:
            self.versions[name] = tool.version()
        if workload:
            tool.prepare(workload)
            if isinstance(tool, OpenTofu) and name == TUNED:
                tool.tune(workload.provider)
        return tool

    def record(self, case: str, name: str, sample: Sample) -> None:
        print(f"  {case}: {name} {sample['wall']:.2f} s", file=sys.stderr)
        self.samples.setdefault(case, {}).setdefault(name, []).append(sample)

    def cycle(self, label: str, workload: Workload) -> None:
        for name in self.turns(OURS, SHIPPED, TUNED):
            self.cycle_with(name, label, workload)

    def cycle_with(self, name: str, label: str, workload: Workload) -> None:
        tool, size = self.tool(name, workload), workload.size
        self.record(f"{label}: create", name, tool.create(size) | {"resources": size})
        self.record(f"{label}: unchanged preview", name, tool.preview())
        self.record(f"{label}: destroy", name, tool.destroy())

    def stress(self, case: str, full: int, *flags: str) -> None:
        self.stress_with(OURS, case, full, *flags)

    def stress_with(self, name: str, case: str, full: int, *flags: str) -> None:
        tool, size = self.tool(name), self.size(full)
        tool.environment["TMPDIR"] = str(tool.folder)
        sample, output = tool.run("stress", "--json", f"--resources={size}", *flags)
        phases = json.loads(output)["phases"]
        steps = {phase["name"]: phase["steps"] for phase in phases}
        expect("steps in each phase", steps, dict.fromkeys(PHASES, size))
        for phase in phases:
            sample |= {phase["name"]: phase["seconds"], f"{phase['name']} bound": phase["lowerBoundSeconds"]}
        self.record(case, name, sample | {"resources": size})
