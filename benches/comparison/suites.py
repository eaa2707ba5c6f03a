"""What is run. The tools take turns within each round, so that a drifting machine slows them alike."""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from . import workloads
from .measure import Failure, Sample, expect
from .results import Samples
from .tools import OURS, PEERS, ROOT, SHIPPED, TERRAFORM, TUNED, Peer, Stepwright, Tool, clean_environment, moto
from .workloads import Workload

SHAPES = ("wide", "layered", "random")
PHASES = ("create", "no-op", "update", "destroy")


class Bench:
    """One suite's run."""

    def __init__(self, binary: Path, scratch: Path, scale: float, rounds: int, limits: Mapping[str, int]) -> None:
        self.scratch, self.scale, self.rounds, self.limits = scratch, scale, rounds, limits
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
        kind, binary = (Stepwright, str(self.binaries[name])) if name in self.binaries else (Peer, PEERS[name])
        tool = kind(binary, folder, self.environment)
        if name not in self.versions:
            self.versions[name] = tool.version()
        if workload:
            tool.prepare(workload)
            if isinstance(tool, Peer) and name == TUNED:
                tool.tune(workload.provider)
        return tool

    def record(self, case: str, name: str, sample: Sample) -> None:
        print(f"  {case}: {name} {sample['wall']:.2f} s", file=sys.stderr)
        self.samples.setdefault(case, {}).setdefault(name, []).append(sample)

    def cycle(self, label: str, workload: Workload) -> None:
        for name in self.turns(OURS, SHIPPED, TUNED):
            self.cycle_with(name, label, workload)

    def cycle_with(self, name: str, label: str, workload: Workload) -> None:
        tool, size = self.tool(name, workload), len(workload.resources)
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


def wide(bench: Bench) -> None:
    """2,000 independent null_resources: create, unchanged preview and destroy, beside OpenTofu."""
    bench.cycle("Wide 2,000", workloads.nulls(bench.size(2000), layers=1))


def layered(bench: Bench) -> None:
    """The same in ten layers."""
    bench.cycle("Layered 2,000", workloads.nulls(bench.size(2000), workloads.LAYERS))


def small(bench: Bench) -> None:
    """1,000 independent null_resources: create, beside OpenTofu and Terraform."""
    workload = workloads.nulls(size := bench.size(1000), layers=1)
    for name in bench.turns(OURS, SHIPPED, TUNED, TERRAFORM):
        bench.record("Wide 1,000: create", name, bench.tool(name, workload).create(size))


def aws(bench: Bench) -> None:
    """A small AWS stack on moto: unchanged preview with a warm schema cache, beside OpenTofu."""
    with moto(bench.environment) as variables:
        bench.environment |= variables
        tools: dict[str, Tool] = {}
        for name in bench.turns(OURS, SHIPPED, TUNED):
            if name not in tools:
                workload = workloads.aws(name)
                tools[name] = bench.tool(name, workload)
                tools[name].create(len(workload.resources))
            bench.record("AWS stack: unchanged preview", name, tools[name].preview())


def chain(bench: Bench) -> None:
    """100 one-second sleeps in ten slots, with a chain of ten declared last (beside OpenTofu) and first."""
    link = max(0.01, round(bench.scale, 3))
    bound = link * workloads.CHAIN_LINKS
    for order, names in ("last", (OURS, SHIPPED)), ("first", (OURS,)):
        for name in bench.turns(*names):
            tool = bench.tool(name, workloads.chain(link, chain_first=order == "first"))
            sample = tool.create(workloads.CHAIN_SLEEPS)
            if sample["wall"] < bound:
                raise Failure(f"{name} beat the lower bound, so it skipped a sleep or passed the parallel limit")
            bench.record(f"Chain, declared {order}: create", name, sample | {"bound": bound})


def scheduling(bench: Bench) -> None:
    """10,000 fake resources in a random graph, with latencies of 10 to 1,000 ms, in 256 slots."""
    for _ in bench.turns(OURS):
        bench.stress("Fake, with latency, 10,000", 10_000, "--shape=random", "--latency-ms=10-1000", "--parallel=256")


def growth(bench: Bench) -> None:
    """10,000 and 100,000 fake resources of three shapes, on SQLite."""
    for _ in bench.turns(OURS):
        for shape in SHAPES:
            for full in 10_000, 100_000:
                bench.stress(f"Fake, {shape}, {full:,}", full, f"--shape={shape}")


def yaml(bench: Bench) -> None:
    """YAML programs of 10,000 and 100,000 built-in directories: loading with a first preview, and an unchanged one."""
    for full in 10_000, 100_000:
        tool = bench.tool(OURS, workloads.directories(size := bench.size(full)))
        for _ in bench.turns(OURS):
            sample, plan = tool.run("preview", "--json")
            expect("planned creates", sum(step["op"] == "create" for step in json.loads(plan)["steps"]), size)
            bench.record(f"YAML {full:,}: load and first preview", OURS, sample)
        tool.create(size)
        for _ in bench.turns(OURS):
            bench.record(f"YAML {full:,}: unchanged preview", OURS, tool.run("preview", "--detailed-exitcode")[0])


def python(bench: Bench) -> None:
    """A Pulumi program in Python, of 5,000 resources: create."""
    for _ in bench.turns(OURS):
        tool, size = bench.tool(OURS), bench.size(5000)
        shutil.copytree(ROOT / "benches/pulumi", tool.folder, dirs_exist_ok=True)
        bench.record("Python 5,000: create", OURS, tool.create(size, f"--config=count={size}"))


def million(bench: Bench) -> None:
    """A million fake resources in a random graph, on SQLite."""
    for _ in bench.turns(OURS):
        bench.stress("Fake, random, 1,000,000", 1_000_000, "--shape=random")


SUITES: dict[str, Callable[[Bench], None]] = {
    suite.__name__: suite for suite in (wide, layered, small, aws, chain, scheduling, growth, yaml, python, million)
}
