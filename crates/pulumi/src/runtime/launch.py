"""Runs a Pulumi program, for which the Python SDK has no launcher of its own."""

import argparse
import asyncio
import inspect
import logging
import runpy
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import pulumi
from pulumi import runtime

ALREADY_REPORTED = 32


def main() -> int:
    parser = argparse.ArgumentParser()
    for name in ("monitor", "engine", "organization", "project", "root-directory", "stack"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--parallel", type=int)
    parser.add_argument("--dry-run", action="store_true")
    parser.add_argument("entry")
    settings = vars(parser.parse_args())
    entry = settings.pop("entry")
    sys.argv = [entry]

    loop = asyncio.new_event_loop()
    # Each call under way holds a thread.
    loop.set_default_executor(ThreadPoolExecutor(4 * settings["parallel"]))
    asyncio.set_event_loop(loop)
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    runtime.set_all_config(runtime.get_config_env(), runtime.get_config_secret_keys_env())
    # An older SDK takes fewer settings.
    known = inspect.signature(runtime.Settings.__init__).parameters
    runtime.configure(runtime.Settings(**{name: value for name, value in settings.items() if name in known}))

    def program() -> None:
        runpy.run_path(entry, run_name="__main__")

    try:
        loop.run_until_complete(runtime.run_in_stack(program))
    except pulumi.RunError as error:
        pulumi.log.error(str(error))
    except Exception as error:  # noqa: BLE001
        pulumi.log.error(describe(error))
    else:
        return 0
    return ALREADY_REPORTED


def describe(error: Exception) -> str:
    """The traceback, from where the program's own code begins."""
    report = traceback.TracebackException.from_exception(error)
    starts = [at + 1 for at, frame in enumerate(report.stack) if "runpy" in frame.filename]
    del report.stack[: max(starts, default=0)]
    return "".join(report.format())


sys.exit(main())
