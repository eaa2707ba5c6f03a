"""The figures that Stepwright is held to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from .bench import PHASES
from .results import Results
from .suites import SHAPES
from .tools import OURS, PULUMI, SHIPPED, TERRAFORM, TUNED


@dataclass(frozen=True)
class Target:
    work: str
    # Raises `KeyError` if its suite has not been run.
    figure: Callable[[], float]
    higher_is_better: bool = False
    must: float | None = None
    aim: float | None = None

    def reaches(self, figure: float, goal: float | None) -> bool:
        return goal is not None and (figure >= goal if self.higher_is_better else figure <= goal)


def targets(results: Results) -> Iterator[Target]:
    def ours(case: str, figure: str = "wall") -> float:
        return results.median(case, OURS, figure)

    def lead(case: str, peer: str = SHIPPED, figure: str = "wall") -> float:
        return results.median(case, peer, figure) / ours(case, figure)

    def quotient(case: str, above: str, below: str, unit: int = 1) -> float:
        return ours(case, above) / ours(case, below) / unit

    def growth(pattern: str, *figures: str) -> float:
        small, large = (sum(ours(pattern.format(size), it) for it in figures) for size in ("10,000", "100,000"))
        return large / small

    def rate(case: str) -> float:
        peer = partial(results.median, "Wide 2,000: create", SHIPPED)
        return quotient(case, "resources", "create") / (peer("resources") / peer("wall"))

    leads_over_opentofu = {
        "Counted 2,000: create": (15, 30),
        "Counted 2,000: unchanged preview": (6, 10),
        "Counted 2,000: destroy": (15, 40),
        "Fleet 2,000: create": (8, 15),
        "Fleet 2,000: unchanged preview": (6, 10),
        "Fleet 2,000: destroy": (10, 20),
        "VPC: first preview": (5, 10),
        "Security group: first preview": (5, 10),
        "null-label: first preview": (20, 50),
    }
    for case, (must, aim) in leads_over_opentofu.items():
        yield Target(f"{case}, times faster than OpenTofu", partial(lead, case), True, must, aim)
    case = "Wide 2,000: create"
    yield Target(f"{case}, times faster than OpenTofu, tuned", partial(lead, case, TUNED), True, 4, 5)
    case = "Python 2,000: create"
    yield Target(f"{case}, times faster than Pulumi", partial(lead, case, PULUMI), True, 2, 5)
    yield Target(f"{case}, Pulumi's own CPU time over ours", partial(lead, case, PULUMI, "host_cpu"), True, 10, 30)
    for program in "chain of 50", "counted 2,000":
        case = f"PostgreSQL, {program}: unchanged up"
        yield Target(f"{case}, round trips", partial(ours, case, "round_trips"), False, 10, 6)
        case = f"S3, {program}: unchanged up"
        yield Target(f"{case}, requests", partial(ours, case, "requests"), False, 12, 6)
    case = "S3, chain of 50: create"
    yield Target(f"{case}, requests", partial(ours, case, "requests"), False, 160, 110)

    for operation, aim in ("create", 8), ("unchanged preview", 7), ("destroy", 10):
        for case in f"Wide 2,000: {operation}", f"Layered 2,000: {operation}":
            yield Target(f"{case}, times faster than OpenTofu", partial(lead, case), True, 5, aim)
    for case in "Wide 2,000: create", "Layered 2,000: create":
        work = f"{case}, OpenTofu's own CPU time over ours"
        yield Target(work, partial(lead, case, SHIPPED, "host_cpu"), True, 10, 20)
    case = "Wide 1,000: create"
    yield Target(f"{case}, times faster than Terraform", partial(lead, case, TERRAFORM), True, 30, 50)
    for case in "Wide 1,000: create", "AWS stack: unchanged preview":
        yield Target(f"{case}, times faster than OpenTofu", partial(lead, case), True, 3)
    for case in "Chain, declared last: create", "Chain, declared first: create":
        yield Target(f"{case}, over the lower bound", partial(quotient, case, "wall", "bound"), False, 1.05, 1.02)
    case = "Fake, with latency, 10,000"
    work = f"{case}: update with recorded durations, over the lower bound"
    yield Target(work, partial(quotient, case, "update", "update bound"), False, 1.10, 1.03)

    for shape in SHAPES:
        work = f"Fake, {shape}: time at 100,000 over time at 10,000"
        yield Target(work, partial(growth, f"Fake, {shape}, {{}}", *PHASES), False, 12, 10)
    large = [f"Fake, {shape}, 100,000" for shape in SHAPES]
    runs = {results.suites[name].invocation for name in ("wide", "growth") if name in results.suites}
    for case in large:
        work = f"{case}: creates a second, over OpenTofu's on wide 2,000{' in another run' * (len(runs) > 1)}"
        yield Target(work, partial(rate, case), True, 40, 100)
    for case in large:
        yield Target(
            f"{case}: peak KiB a resource", partial(quotient, case, "host_peak", "resources", 1024), False, 3, 2
        )
    for operation in "load and first preview", "unchanged preview":
        work = f"YAML, {operation}: time at 100,000 over time at 10,000"
        yield Target(work, partial(growth, f"YAML {{}}: {operation}", "wall"), False, 12, 10)
    yield Target("Fake, random, 1,000,000: seconds for all phases", partial(ours, "Fake, random, 1,000,000"))
