"""Running one command, and what it cost."""

import os
import select
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

# Seconds, and bytes. The host is the command's own process, and its children are providers and programs.
Sample = dict[str, float]

POLL_SECONDS = 0.02
LIMIT_SECONDS = 1800


class Failure(Exception):
    """A tool failed, or did not do the work."""


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise Failure(f"{what}: expected {expected}, found {found}")


def measure(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> tuple[Sample, str]:
    """Runs a command that must succeed. Gives its cost and its standard output."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
        )
        try:
            peaks = watch(process.pid)
            wall = time.perf_counter() - began
            host_cpu = own_cpu(process.pid)
        except BaseException:
            process.kill()
            process.wait()
            raise
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            said = output.read()[-1000:] + errors.read()[-2000:]
            raise Failure(f"`{' '.join(command)}` exited with {process.returncode}:\n{said}")
        child_cpu = max(0.0, usage.ru_utime + usage.ru_stime - host_cpu)
        return {"wall": wall, "host_cpu": host_cpu, "child_cpu": child_cpu} | peaks, output.read()


def watch(pid: int) -> Sample:
    """Waits for a process to end, and leaves it unreaped. Its peak is polled, since `wait4` mixes in its children's."""
    host, child, deadline = 0, 0, time.monotonic() + LIMIT_SECONDS
    with open(os.pidfd_open(pid), "rb") as ending:
        while True:
            host = max(host, peak(pid))
            child = max([child, *map(peak, children(pid))])
            if select.select([ending], [], [], POLL_SECONDS)[0]:
                return {"host_peak": host, "child_peak": child}
            if time.monotonic() > deadline:
                raise Failure(f"a command was still running after {LIMIT_SECONDS} s")


def own_cpu(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak(pid: int) -> int:
    with suppress(FileNotFoundError, ProcessLookupError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return 0


def children(pid: int) -> list[int]:
    found: list[int] = []
    for thread in os.listdir(f"/proc/{pid}/task"):
        with suppress(FileNotFoundError, ProcessLookupError):
            found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    # Until a child has started its own program, it shows its parent's memory.
    return [child for child in found if program(child) != program(pid)]


def program(pid: int) -> str | None:
    with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        return os.readlink(f"/proc/{pid}/exe")
    return None
