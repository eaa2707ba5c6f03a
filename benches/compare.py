#!/usr/bin/env python3
"""Runs Stepwright and its peers in turn on the same workloads, with no network but loopback, and compares them.

cargo build --release
eval "$(scripts/install-peers .peers)"
benches/compare.py                                  # every suite
benches/compare.py wide aws --repeat 5              # these, merged into the earlier results
benches/compare.py small --repeat terraform=3       # a count for one suite or one tool
benches/compare.py --scale 0.01 --out /tmp/trial    # a quick trial
benches/compare.py --released PATH                  # beside a released Stepwright, in place of the peers
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from comparison import released, report
from comparison.bench import Bench, Given
from comparison.measure import Failure
from comparison.results import Results
from comparison.suites import SUITES
from comparison.tools import PEERS, ROOT

# These take long, and vary little.
SLOW = {"terraform": 1, "chain": 1, "scheduling": 1, "yaml": 1, "million": 1}


def count(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if name not in ("", *SUITES, *PEERS) or int(number) < (0 if name in PEERS else 1):
        raise ValueError(text)
    return name, int(number)


def absolute(text: str) -> Path:
    return Path(text).absolute()


def arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<11} {suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"suites:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="what to run (default: all that have the paths they need)")
    add(
        "--repeat",
        type=count,
        action="append",
        default=[],
        metavar="[NAME=]N",
        help=f"how often to run everything (default: 3), or one suite or peer (default: 1 for {', '.join(SLOW)})",
    )
    add("--scale", type=float, default=1.0, help="multiplies the size of every workload")
    add("--stepwright", type=Path, default=ROOT / "target/release/stepwright", help="the binary to measure")
    add(
        "--released",
        type=Path,
        metavar="PATH",
        help=f"a released binary to run in place of the peers (default suites: {', '.join(released.DEFAULT_SUITES)})",
    )
    add(
        "--public-modules",
        type=absolute,
        metavar="FOLDER",
        help="holds a clone of each public module as OWNER/NAME, with `tofu get` run in its examples/complete",
    )
    add("--pulumi", type=absolute, metavar="PATH", help="Pulumi's CLI, with its language hosts beside it")
    add("--pulumi-home", type=absolute, metavar="FOLDER", help="a PULUMI_HOME that has the plugin `random`")
    add(
        "--out",
        type=Path,
        default=ROOT / "target/compare",
        help="the folder for the samples, the tables and the chart; states are written to its disk",
    )
    add("--report-only", action="store_true", help="run nothing, and draw the stored results again")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite is called {', '.join(sorted(unknown))}; there are {', '.join(SUITES)}")
    if not options.scale > 0:
        parser.error("--scale must be above 0")
    if options.released and (unpaired := set(options.suites) - set(released.SUITES)):
        parser.error(f"--released cannot run {', '.join(sorted(unpaired))}; it runs {', '.join(released.SUITES)}")
    is_given = {"public": options.public_modules, "python": options.pulumi and options.pulumi_home}
    unable = [name for name, given in is_given.items() if not given]
    if named := [name for name in unable if name in options.suites]:
        parser.error(f"{', '.join(named)} cannot run without the paths that `--help` names")
    if not options.suites:
        options.suites = released.DEFAULT_SUITES if options.released else [it for it in SUITES if it not in unable]
    return options


def new_bench(options: argparse.Namespace, suite: str, scratch: Path) -> Bench:
    repeats = {"": 3} | SLOW | dict(options.repeat)
    binary, rounds = options.stepwright.resolve(), repeats.get(suite, repeats[""])
    if options.released:
        return released.PairedBench(binary, options.released.resolve(), scratch, options.scale, rounds)
    given = Given(options.public_modules, options.pulumi, options.pulumi_home)
    return Bench(binary, scratch, options.scale, rounds, repeats, given)


def main() -> int:
    options = arguments()
    if "STEPWRIGHT_HAS_OWN_NETWORK" not in os.environ:  # Some suites use AWS's provider or its SDK.
        isolate = str(ROOT / "scripts/without-network")
        os.execv(isolate, [isolate, sys.executable, *sys.argv])
    out: Path = options.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    stored = out / ("released.json" if options.released else "results.json")
    results = Results.load(stored, None if options.report_only else options.scale)
    failed = False
    for name in [] if options.report_only else options.suites:
        began = time.monotonic()
        with tempfile.TemporaryDirectory(dir=out) as scratch:
            bench = new_bench(options, name, Path(scratch))
            try:
                SUITES[name](bench)
                results.replace(name, bench.samples, bench.versions)
            except (Failure, OSError) as failure:
                print(f"{name} failed: {failure}", file=sys.stderr)
                results.suites.pop(name, None)
                failed = True
        results.save(stored)
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    tables = released.markdown(results) if options.released else report.markdown(results)
    stored.with_suffix(".md").write_text(tables)
    if not options.released:
        (out / "chart.svg").write_text(report.chart(results))
    print(tables, end="")
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(str(failure))
