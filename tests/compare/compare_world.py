"""A scenario, the scratch world it runs in, and exact JSON, shared by `record` and `check`."""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

Json = Any
SECRET = "[secret]"
LOOPBACK = "127.0.0.1"
COMMAND_SECONDS = 600
# Inherited settings that could point a run at something real.
UNINHERITED = ("AWS_", "PG", "TF_", "REST_API_", "STEPWRIGHT_STATE")
# Set on an interrupt: each scenario then ends before its next command, and stops its servers.
STOPPING = threading.Event()


class Failure(Exception):
    """The scenario cannot go on."""


class ExactLoader(yaml.SafeLoader):  # type: ignore[misc, unused-ignore]
    """Reads decimals without rounding them."""


ExactLoader.add_constructor("tag:yaml.org,2002:float", lambda _, node: Decimal(node.value))


def loads(text: str) -> Json:
    return json.loads(text, parse_float=Decimal)


def dumps(value: Json, indent: int | None = None) -> str:
    """Canonical JSON: keys sorted, decimals exact."""
    text = json.dumps(value, indent=indent, sort_keys=True, ensure_ascii=False, default=lambda n: f"\0{n:f}")
    return re.sub(r'"\\u0000([-.\d]+)"', lambda m: re.sub(r"\.0*$|(\.\d*[1-9])0+$", r"\1", m[1]), text)


def pruned(value: Json) -> Json:
    """Folds absent, null, "", [] and {} together, as old SDKv2 providers cannot tell them apart."""
    if isinstance(value, dict):
        value = {key: kept for key, item in value.items() if (kept := pruned(item)) is not None}
    elif isinstance(value, list):
        value = [pruned(item) for item in value]
    return None if value in ("", [], {}) else value


def provider_of(type_: str) -> str:
    return type_.removeprefix("pulumi:providers:").split("_")[0]


class Scenario:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.expected = self.folder / "expected.json"
        self.stages: list[Path] = []
        while (stage := self.folder / f"{len(self.stages) + 1}.yaml").exists():
            self.stages.append(stage)
        if not self.stages:
            raise Failure(f"{folder} has no 1.yaml")
        self.programs = [yaml.load(stage.read_text(), ExactLoader) for stage in self.stages]
        types = [resource["type"] for program in self.programs for resource in program["resources"].values()]
        types += re.findall(r'"function": "(\w+)"', dumps(self.programs))
        self.providers = {provider_of(type_) for type_ in types}


@dataclass
class World:
    scenario: Scenario
    work: Path
    env: dict[str, str]

    def run(self, *command: str, ok: tuple[int, ...] = (0,)) -> subprocess.CompletedProcess[str]:
        if STOPPING.is_set():
            raise Failure("interrupted")
        done = subprocess.run(
            command,
            check=False,
            cwd=self.work,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=COMMAND_SECONDS,
        )
        if done.returncode not in ok:
            raise Failure(f"`{' '.join(command)}` exited {done.returncode}:\n{(done.stderr or done.stdout)[-1500:]}")
        return done

    def script(self, name: str) -> None:
        """Runs one of the scenario's optional scripts."""
        if (path := self.scenario.folder / name).exists():
            self.run("bash", "-euxo", "pipefail", str(path))

    def verify(self, stage: int, outputs: Json) -> None:
        (self.work / f"{stage}.outputs.json").write_text(dumps(outputs))
        self.script(f"{stage}.check.sh")


@contextmanager
def world(scenario: Scenario) -> Iterator[World]:
    """An empty work folder, with a private server for each provider that needs one."""
    if "STEPWRIGHT_PLUGIN_DIR" not in os.environ:
        raise Failure("STEPWRIGHT_PLUGIN_DIR is not set")
    env = {key: value for key, value in os.environ.items() if not key.startswith(UNINHERITED)}
    env |= {
        "STEPWRIGHT_PLUGIN_DIR": os.path.abspath(env["STEPWRIGHT_PLUGIN_DIR"]),
        "STEPWRIGHT_PASSPHRASE": "compare",
        "CHECKPOINT_DISABLE": "1",
        "TF_CLI_CONFIG_FILE": os.devnull,
        "NO_PROXY": LOOPBACK,
        "no_proxy": LOOPBACK,
    }
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="compare-")))
        if (scenario.folder / "files").is_dir():
            shutil.copytree(scenario.folder / "files", work / "files")
        for provider, server in {"aws": moto, "postgresql": postgres, "restapi": rest}.items():
            if provider in scenario.providers:
                env |= stack.enter_context(server())
        yield World(scenario, work, env)


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def daemon(command: list[str], ready: Callable[[], bool], **options: Any) -> Iterator[None]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        deadline = time.monotonic() + 60
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"{command[0]} did not start")
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()


@contextmanager
def moto() -> Iterator[dict[str, str]]:
    port = free_port()
    with daemon(["moto_server", "-H", LOOPBACK, "-p", str(port)], lambda: accepts(port)):
        yield {
            "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_DEFAULT_OUTPUT": "text",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }


@contextmanager
def postgres() -> Iterator[dict[str, str]]:
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="compare-postgres-") as home:
        options: dict[str, Any] = {"cwd": home}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(home, "nobody")
            options["user"] = "nobody"
        Path(home, "password").write_text("test")
        initdb = "initdb -D data -U postgres -A scram-sha-256 --pwfile=password -E UTF8 --no-locale --no-sync"
        subprocess.run(initdb.split(), check=True, capture_output=True, **options)
        address = ["-h", LOOPBACK, "-p", str(port)]
        serve = ["postgres", "-D", "data", "-F", "-k", "", *address]
        with daemon(serve, lambda: subprocess.call(["pg_isready", "-q", *address]) == 0, **options):
            yield {
                "PGHOST": LOOPBACK,
                "PGPORT": str(port),
                "PGUSER": "postgres",
                "PGPASSWORD": "test",
                "PGSSLMODE": "disable",
            }


@contextmanager
def rest() -> Iterator[dict[str, str]]:
    """A JSON store: POST /things makes /things/ID, which takes GET, PUT and DELETE; GET /things lists."""
    objects: dict[str, Json] = {}

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            path = self.path.partition("?")[0].rstrip("/")
            body = loads(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode() or "null")
            if self.command == "POST":
                path += f"/{body['id']}"
                status = 409 if path in objects else 200
                reply = objects.setdefault(path, body)
            elif path.count("/") % 2:
                status, reply = 200, [item for key, item in sorted(objects.items()) if key.rpartition("/")[0] == path]
            elif path not in objects:
                status, reply = 404, {}
            elif self.command == "PUT":
                status, reply = 200, body
                objects[path] = body
            else:
                status, reply = 200, objects.pop(path) if self.command == "DELETE" else objects[path]
            self.send_response(status)
            self.end_headers()
            self.wfile.write(dumps(reply).encode())

        do_GET = do_POST = do_PUT = do_DELETE = answer

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with HTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {"REST_API_URI": f"http://{LOOPBACK}:{server.server_port}"}
        finally:
            server.shutdown()
