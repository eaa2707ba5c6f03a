"""What is run."""

import json
import re
from collections.abc import Callable

from . import servers, workloads
from .bench import Bench
from .measure import Failure, expect
from .servers import Link
from .tools import LOOPBACK, OURS, PULUMI, SHIPPED, TERRAFORM, TUNED, Tool
from .workloads import Copied, Workload

SHAPES = ("wide", "layered", "random")
# Each has an example called `complete`.
PUBLIC_MODULES = {
    "VPC": "terraform-aws-modules/terraform-aws-vpc",
    "Security group": "terraform-aws-modules/terraform-aws-security-group",
    "null-label": "cloudposse/terraform-null-label",
}


def counted(bench: Bench) -> None:
    """Two Terraform blocks with `count`, 2,000 resources: create, unchanged preview and destroy, beside OpenTofu."""
    bench.cycle("Counted 2,000", workloads.module("counted", bench.size(2000), resources_in_a_unit=2))


def fleet(bench: Bench) -> None:
    """The same for 200 instances of a module of ten resources."""
    bench.cycle("Fleet 2,000", workloads.module("fleet", bench.size(2000), resources_in_a_unit=10))


def public(bench: Bench) -> None:
    """Examples of public modules: a first preview with a warm schema cache, beside OpenTofu. Needs --public-modules."""
    assert bench.given.public_modules
    with servers.moto(bench.environment) as port:
        bench.environment |= servers.aws_variables(port)
        for label, repository in PUBLIC_MODULES.items():
            workload = Copied("aws", bench.given.public_modules / repository, inner="examples/complete")
            tools = {name: bench.tool(name, workload) for name in (OURS, SHIPPED, TUNED)}
            tools[OURS].run("preview")
            for name in bench.turns(*tools):
                sample, plan = tools[name].run("preview") if name == OURS else tools[name].run("plan", "-no-color")
                creates = re.search(r"Plan: (\d+) to (?:add|create)", plan)
                sample["resources"] = int(creates[1]) if creates else 0
                bench.record(case := f"{label}: first preview", name, sample)
                expect(f"creates that {name} plans", sample["resources"], bench.samples[case][OURS][0]["resources"])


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
    with servers.moto(bench.environment) as port:
        bench.environment |= servers.aws_variables(port)
        tools: dict[str, Tool] = {}
        for name in bench.turns(OURS, SHIPPED, TUNED):
            if name not in tools:
                workload = workloads.aws(name)
                tools[name] = bench.tool(name, workload)
                tools[name].create(workload.size)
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
    """A Pulumi program in Python, of 2,000 resources: create, beside Pulumi. Needs --pulumi and --pulumi-home."""
    bench.environment["PULUMI_HOME"] = str(bench.given.pulumi_home)
    # With no Terraform provider to stand in for it, both tools run the one plugin.
    bench.environment["STEPWRIGHT_PLUGIN_DIR"] = ""
    workload = workloads.python_program(bench.size(2000))
    for name in bench.turns(OURS, PULUMI):
        bench.record("Python 2,000: create", name, bench.tool(name, workload).create(workload.size))


def network(bench: Bench) -> None:
    """State on PostgreSQL and on S3, behind a 40 ms link: round trips and requests."""
    bench.environment["STEPWRIGHT_PASSPHRASE"] = "bench"
    programs: dict[str, Workload] = {
        "chain of 50": workloads.null_chain(bench.size(50)),
        "counted 2,000": workloads.module("counted", bench.size(2000), resources_in_a_unit=2),
    }

    def run_all(store: str, link: Link, url: str) -> None:
        for turn, _ in enumerate(bench.turns(OURS)):
            for label, workload in programs.items():
                tool = bench.tool(OURS, workload)
                if isinstance(workload, Copied):
                    (tool.folder / "Stepwright.yaml").write_text("name: module\nruntime: hcl\n")
                tool.environment |= {"STEPWRIGHT_STATE": url, "STEPWRIGHT_STACK": f"turn-{turn}"}
                for work in "create", "unchanged up":
                    link.take_counts()
                    sample = tool.run(*tool.command("create"))[0] | link.take_counts()
                    expect("resources in the state", tool.stored(), workload.size)
                    bench.record(f"{store}, {label}: {work}", OURS, sample)

    with servers.postgres() as port, servers.link_to(port) as link:
        run_all("PostgreSQL", link, f"postgres://postgres@{LOOPBACK}:{link.port}/postgres")
    with servers.moto(bench.environment) as port, servers.link_to(port) as link:
        bench.environment |= servers.aws_variables(link.port)
        run_all("S3", link, f"s3://{servers.BUCKET}")


def million(bench: Bench) -> None:
    """A million fake resources in a random graph, on SQLite."""
    for _ in bench.turns(OURS):
        bench.stress("Fake, random, 1,000,000", 1_000_000, "--shape=random")


SUITES: dict[str, Callable[[Bench], None]] = {
    suite.__name__: suite
    for suite in (
        *(counted, fleet, public, wide, layered, small, aws, python, network),
        *(chain, scheduling, growth, yaml, million),
    )
}
