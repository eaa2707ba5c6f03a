"""The tools that are compared, behind one interface."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from .measure import Failure, Sample, expect, measure
from .workloads import Workload

ROOT = Path(__file__).resolve().parents[2]
LOOPBACK = "127.0.0.1"

OURS = "stepwright"
SHIPPED = "opentofu"
TUNED = "opentofu-tuned"
TERRAFORM = "terraform"
PULUMI = "pulumi"
PEERS = {SHIPPED: "tofu", TUNED: "tofu", TERRAFORM: "terraform"}

PROVIDER_HOSTS = ("registry.terraform.io", "registry.opentofu.org")

# These could point a run at something real, or change what is measured.
UNINHERITED = (
    "AWS_",
    "TF_",
    "GOGC",
    "OTEL_",
    "PG",
    "PULUMI_",
    "STEPWRIGHT_STATE",
    "STEPWRIGHT_STACK",
    "STEPWRIGHT_PASSPHRASE",
)


def clean_environment() -> dict[str, str]:
    if "STEPWRIGHT_PLUGIN_DIR" not in os.environ:
        raise Failure('STEPWRIGHT_PLUGIN_DIR is not set; run: eval "$(scripts/install-peers .peers)"')
    return {name: value for name, value in os.environ.items() if not name.startswith(UNINHERITED)} | {
        "STEPWRIGHT_PLUGIN_DIR": os.path.abspath(os.environ["STEPWRIGHT_PLUGIN_DIR"]),
        "CHECKPOINT_DISABLE": "1",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "TF_CLI_CONFIG_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": LOOPBACK,
    }


class Tool(ABC):
    """One tool in a folder of its own. Each operation is measured, and then checked."""

    parallel = 64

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
    def prepare(self, workload: Workload) -> None:
        self.folder = workload.write_for_stepwright(self.folder)
        self.parallel = workload.parallel
        # Only a module's destroy refreshes by default, and the first release does not know the flag.
        self.without_refresh = ["--no-refresh"] if any(self.folder.glob("*.tf")) else []

    def command(self, operation: str) -> list[str]:
        commands = {
            "create": ["up", "--yes"],
            "preview": ["preview", "--refresh", "--detailed-exitcode"],
            "destroy": ["destroy", "--yes", *self.without_refresh],
        }
        return [*commands[operation], f"--parallel={self.parallel}"]

    def stored(self) -> int:
        return sum(not entry["pending"] for entry in json.loads(self.run("state", "list", "--json")[1]))


class OpenTofu(Tool):
    """Or Terraform, which has the same commands."""

    def prepare(self, workload: Workload) -> None:
        providers = self.link_providers(self.folder / ".providers")
        self.folder, self.parallel = workload.write_for_opentofu(self.folder), workload.parallel
        self.run("init", "-plugin-dir", str(providers))

    def link_providers(self, folder: Path) -> Path:
        """Offers the installed providers under each peer's default host, which a module need not name."""
        installed = Path(self.environment["STEPWRIGHT_PLUGIN_DIR"], PROVIDER_HOSTS[0])
        for package in installed.glob("*/*/*/*"):
            for host in PROVIDER_HOSTS:
                link = folder / host / package.relative_to(installed)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(package)
        return folder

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


class Pulumi(Tool):
    """Pulumi's own CLI, with its state in the folder."""

    def version(self) -> str:
        return f"Pulumi {self.run('version')[1].strip()}"

    def prepare(self, workload: Workload) -> None:
        workload.write_for_stepwright(self.folder)
        self.parallel = workload.parallel
        self.environment |= {"PULUMI_BACKEND_URL": self.folder.as_uri(), "PULUMI_CONFIG_PASSPHRASE": "bench"}
        self.run("stack", "init", "dev")

    def command(self, operation: str) -> list[str]:
        commands = {
            "create": ["up", "--yes"],
            "preview": ["preview", "--refresh", "--expect-no-changes"],
            "destroy": ["destroy", "--yes"],
        }
        return [*commands[operation], "--non-interactive", f"--parallel={self.parallel}"]

    def stored(self) -> int:
        resources = json.loads(self.run("stack", "export")[1])["deployment"].get("resources", [])
        return sum(not resource["type"].startswith("pulumi:") for resource in resources)
