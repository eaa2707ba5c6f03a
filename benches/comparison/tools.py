"""The tools that are compared, behind one interface, and the server that stands in for AWS."""

import json
import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .measure import Failure, Sample, expect, measure
from .workloads import Workload

ROOT = Path(__file__).resolve().parents[2]
LOOPBACK = "127.0.0.1"

OURS = "stepwright"
SHIPPED = "opentofu"
TUNED = "opentofu-tuned"
TERRAFORM = "terraform"
PEERS = {SHIPPED: "tofu", TUNED: "tofu", TERRAFORM: "terraform"}

# These could point a run at something real, or change what is measured.
UNINHERITED = ("AWS_", "TF_", "GOGC", "OTEL_", "PULUMI_", "STEPWRIGHT_STATE", "STEPWRIGHT_PASSPHRASE")


def clean_environment() -> dict[str, str]:
    if "STEPWRIGHT_PLUGIN_DIR" not in os.environ:
        raise Failure('STEPWRIGHT_PLUGIN_DIR is not set; run: eval "$(scripts/install-peers .peers)"')
    return {name: value for name, value in os.environ.items() if not name.startswith(UNINHERITED)} | {
        "STEPWRIGHT_PLUGIN_DIR": os.path.abspath(os.environ["STEPWRIGHT_PLUGIN_DIR"]),
        "CHECKPOINT_DISABLE": "1",
        "TF_CLI_CONFIG_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": LOOPBACK,
    }


class Tool(ABC):
    """One tool in a folder of its own. Each operation is measured, and then checked."""

    def __init__(self, binary: str, folder: Path, environment: Mapping[str, str]) -> None:
        self.binary, self.folder, self.environment = binary, folder, dict(environment)

    def run(self, *arguments: str) -> tuple[Sample, str]:
        return measure([self.binary, *arguments], self.folder, self.environment)

    def version(self) -> str:
        return self.run("--version")[1].splitlines()[0]

    def create(self, size: int, *flags: str) -> Sample:
        return self._change([*self.command("create"), *flags], size)

    def preview(self) -> Sample:
        """Refreshes and previews. The command fails if it finds a change."""
        return self.run(*self.command("preview"))[0]

    def destroy(self) -> Sample:
        return self._change(self.command("destroy"), 0)

    def _change(self, arguments: list[str], left: int) -> Sample:
        sample, _ = self.run(*arguments)
        expect(f"resources in the state after `{self.binary} {arguments[0]}`", self.stored(), left)
        return sample

    @abstractmethod
    def prepare(self, workload: Workload) -> None: ...

    @abstractmethod
    def command(self, operation: str) -> list[str]: ...

    @abstractmethod
    def stored(self) -> int:
        """How many finished resources the state holds."""


class Stepwright(Tool):
    parallel = 64

    def prepare(self, workload: Workload) -> None:
        (self.folder / "Stepwright.yaml").write_text(workload.yaml())
        self.parallel = workload.parallel

    def command(self, operation: str) -> list[str]:
        commands = {
            "create": ["up", "--yes"],
            "preview": ["preview", "--refresh", "--detailed-exitcode"],
            "destroy": ["destroy", "--yes"],
        }
        return [*commands[operation], f"--parallel={self.parallel}"]

    def stored(self) -> int:
        return sum(not entry["pending"] for entry in json.loads(self.run("state", "list", "--json")[1]))


class Peer(Tool):
    def prepare(self, workload: Workload) -> None:
        (self.folder / "main.tf").write_text(workload.hcl())
        self.parallel = workload.parallel
        self.run("init", "-plugin-dir", self.environment["STEPWRIGHT_PLUGIN_DIR"])

    def tune(self, provider: str) -> None:
        """Sets what Stepwright sets for providers. The peer's own process reads `GOGC` too."""
        logs = ("SDK", "SDK_FRAMEWORK", "SDK_HELPER_SCHEMA", "SDK_MUX", "SDK_PROTO", f"PROVIDER_{provider.upper()}")
        self.environment |= {f"TF_LOG_{log}": "off" for log in logs} | {"GOGC": "400"}

    def command(self, operation: str) -> list[str]:
        commands = {
            "create": ["apply", "-auto-approve"],
            "preview": ["plan", "-detailed-exitcode"],
            "destroy": ["destroy", "-auto-approve", "-refresh=false"],
        }
        return [*commands[operation], "-no-color", f"-parallelism={self.parallel}"]

    def stored(self) -> int:
        resources = json.loads((self.folder / "terraform.tfstate").read_text()).get("resources", [])
        return sum("status" not in instance for resource in resources for instance in resource["instances"])


@contextmanager
def moto(environment: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Serves moto on loopback. Gives the variables that point the AWS provider at it."""
    command = ["python3", str(ROOT / "crates/testkit/src/servers/serve_moto.py"), LOOPBACK, "unused"]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (server.stdout and (port := server.stdout.readline().strip()).isdigit()):
                raise Failure("moto did not start: the python3 on PATH must have moto[server]")
            endpoint = f"http://{LOOPBACK}:{port}"
            yield {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
        finally:
            server.kill()
