"""Results as Markdown tables and an SVG chart."""

from collections.abc import Iterator, Sequence
from functools import partial
from html import escape

from .bench import PHASES
from .results import Results
from .targets import Target, targets
from .tools import OURS, PULUMI, SHIPPED, TERRAFORM, TUNED

NAMES = {OURS: "Stepwright", SHIPPED: "OpenTofu", TUNED: "OpenTofu, tuned", TERRAFORM: "Terraform", PULUMI: "Pulumi"}
COLOURS = {OURS: "#d9480f", SHIPPED: "#495057", TUNED: "#868e96", TERRAFORM: "#5f3dc4", PULUMI: "#1971c2"}
# Each figure's heading, and its unit.
COLUMNS = {
    "wall": ("Wall, s", 1),
    "host_cpu": ("Host CPU, s", 1),
    "child_cpu": ("Provider CPU, s", 1),
    "host_peak": ("Host peak, MiB", 2**20),
    "child_peak": ("Provider peak, MiB", 2**20),
}

Row = Sequence[str]


def markdown(results: Results) -> str:
    suites = results.suites.values()
    machines = "; ".join(sorted({suite.machine for suite in suites}))
    versions = ", ".join(sorted({version for suite in suites for version in suite.versions.values()}))
    parts = [
        f"Medians on {machines}, with {versions}. In brackets, a peer's figure over Stepwright's.\n",
        f"**Every workload is scaled by {results.scale}, so the targets do not apply.**\n" * (results.scale != 1),
        table(["Work", "Tool", "Runs", *(heading for heading, _ in COLUMNS.values())], list(costs(results))),
        table(["Work", *(f"{phase.capitalize()}, s" for phase in PHASES), "Creates a second"], list(phases(results))),
        table(["Work", "Round trips or requests"], list(traffic(results))),
        table(["Work", "Measured", "Must reach", "Aim", "Verdict"], list(map(judged, targets(results)))),
    ]
    return "\n".join(filter(None, parts))


def number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 20 else 2}f}"


def table(headings: Row, rows: list[Row]) -> str:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    lines = [headings, ["-" * width for width in widths], *rows] if rows else []
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def costs(results: Results) -> Iterator[Row]:
    for case, tools in results.cases().items():
        for tool, samples in tools.items():
            row = [case if tool == OURS else "", NAMES[tool], str(len(samples))]
            for figure, (_, unit) in COLUMNS.items():
                value, ours = results.median(case, tool, figure), results.median(case, OURS, figure)
                row.append(number(value / unit) + (f" ({value / ours:.1f}x)" if tool != OURS and ours else ""))
            yield row


def phases(results: Results) -> Iterator[Row]:
    for case, tools in results.cases().items():
        if PHASES[0] in tools[OURS][0]:
            ours = partial(results.median, case, OURS)
            yield [case, *(number(ours(phase)) for phase in PHASES), number(ours("resources") / ours("create"))]


def traffic(results: Results) -> Iterator[Row]:
    for case, tools in results.cases().items():
        if "requests" in tools[OURS][0]:
            yield [case, f"{results.median(case, OURS, 'requests') or results.median(case, OURS, 'round_trips'):g}"]


def judged(target: Target) -> Row:
    sign = "≥" if target.higher_is_better else "≤"
    goals = ["" if goal is None else f"{sign} {goal:g}" for goal in (target.must, target.aim)]
    try:
        figure = target.figure()
    except (KeyError, ZeroDivisionError):
        return [target.work, "", *goals, "not measured"]
    verdict = "met" if target.reaches(figure, target.must) else "" if target.must is None else "**missed**"
    shown = f"{figure:.3f}" if figure < 2 else number(figure)
    return [target.work, shown, *goals, "aim met" if target.reaches(figure, target.aim) else verdict]


def chart(results: Results) -> str:
    """Wall time, in a group of bars for each case that a peer ran. Each group has its own scale."""
    left, longest, pitch = 130, 460, 18
    shapes, y = ['<text x="12" y="24" font-size="15" font-weight="bold">Wall time: shorter is better</text>'], 30
    for case, tools in results.cases().items():
        walls = {tool: results.median(case, tool, "wall") for tool in tools}
        if len(walls) < 2:
            continue
        y += pitch + 8
        shapes.append(f'<text x="12" y="{y}" font-weight="bold">{escape(case)}</text>')
        for tool, wall in walls.items():
            y, width = y + pitch, longest * wall / max(walls.values())
            ratio = "" if tool == OURS else f" ({wall / walls[OURS]:.1f}x)"
            shapes += [
                f'<text x="{left - 8}" y="{y}" text-anchor="end">{NAMES[tool]}</text>',
                f'<rect x="{left}" y="{y - 11}" width="{width:.1f}" height="14" fill="{COLOURS[tool]}"/>',
                f'<text x="{left + width + 6:.1f}" y="{y}">{number(wall)} s{ratio}</text>',
            ]
    size = f'width="{left + longest + 120}" height="{y + 16}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#212529">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
