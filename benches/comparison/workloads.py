"""The programs that are run, and how each is put in a folder for a tool."""

import json
import random
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

BENCHES = Path(__file__).resolve().parents[1]

LAYERS = 10
CHAIN_LINKS = 10
CHAIN_SLEEPS = 100

Properties = Mapping[str, object]


@dataclass(frozen=True)
class Generated:
    """Written once, and rendered both as a Stepwright program and as HCL."""

    provider: str
    # The type and the properties of each resource, by name. Text may refer to `${name.output}`.
    resources: dict[str, tuple[str, Properties]]
    settings: Properties = field(default_factory=dict)
    parallel: int = 64

    @property
    def size(self) -> int:
        return len(self.resources)

    def write_for_stepwright(self, folder: Path) -> Path:
        (folder / "Stepwright.yaml").write_text(self.yaml())
        return folder

    def write_for_opentofu(self, folder: Path) -> Path:
        (folder / "main.tf").write_text(self.hcl())
        return folder

    def yaml(self) -> str:
        lines = ["name: bench", "resources:"]
        if self.settings:
            lines += ["  settings:", f"    type: pulumi:providers:{self.provider}", "    defaultProvider: true"]
            lines += [f"    properties: {json.dumps(self.settings)}"]
        for name, (kind, properties) in self.resources.items():
            lines += [f"  {name}:", f"    type: {kind}", f"    properties: {json.dumps(properties)}"]
        return "\n".join(lines) + "\n"

    def hcl(self) -> str:
        def block(heading: str, properties: Properties) -> str:
            body = "".join(f"  {key} = {json.dumps(value)}\n" for key, value in properties.items())
            body = re.sub(r"\$\{(\w+)", lambda found: f"${{{self.resources[found[1]][0]}.{found[1]}", body)
            return f"{heading} {{\n{body}}}\n"

        source = {self.provider: {"source": f"registry.terraform.io/hashicorp/{self.provider}"}}
        blocks = [f"terraform {{\n{block('required_providers', source)}}}\n"]
        blocks += [block(f'provider "{self.provider}"', self.settings)]
        blocks += [block(f'resource "{kind}" "{name}"', body) for name, (kind, body) in self.resources.items()]
        return "".join(blocks)


@dataclass(frozen=True)
class Copied:
    """A folder that every tool runs as it is."""

    provider: str
    source: Path
    # How many resources it makes.
    size: int = 0
    # Files to add, by name.
    settings: Mapping[str, str] = field(default_factory=dict)
    # Where in the folder the tools are run.
    inner: str = "."
    parallel: int = 64

    def write_for_stepwright(self, folder: Path) -> Path:
        shutil.copytree(self.source, folder, symlinks=True, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
        for name, text in self.settings.items():
            (folder / self.inner / name).write_text(text)
        return folder / self.inner

    write_for_opentofu = write_for_stepwright


Workload = Generated | Copied


def module(name: str, size: int, resources_in_a_unit: int) -> Copied:
    """One of `benches/modules`, with about `size` resources."""
    units = max(1, size // resources_in_a_unit)
    settings = {"terraform.tfvars": f"size = {units}\n"}
    return Copied("null", BENCHES / "modules" / name, units * resources_in_a_unit, settings)


def python_program(size: int) -> Copied:
    return Copied("random", BENCHES / "pulumi", size, {"Pulumi.dev.yaml": f"config:\n  many:count: {size}\n"})


def null_chain(size: int) -> Generated:
    """Each refers to the one before, so no two commits can be joined."""
    after = [{"after": f"${{r{index - 1}.id}}"} if index else {} for index in range(size)]
    return Generated("null", {f"r{index}": ("null_resource", {"triggers": it}) for index, it in enumerate(after)})


def nulls(size: int, layers: int) -> Generated:
    """Each has two literal triggers, and refers to two resources of the layer before."""
    chance, width = random.Random(0), -(-size // layers)
    resources: dict[str, tuple[str, Properties]] = {}
    for index in range(size):
        triggers = {"index": str(index), "label": f"resource-{index}"}
        if (start := index // width * width) > 0:
            for place, other in enumerate(chance.sample(range(start - width, start), min(2, width))):
                triggers[f"uses{place}"] = f"${{r{other}.id}}"
        resources[f"r{index}"] = ("null_resource", {"triggers": triggers})
    return Generated("null", resources)


def chain(link_seconds: float, *, chain_first: bool) -> Generated:
    """A hundred sleeps in ten slots. Ten form a chain, so the best schedule leaves no slot idle."""
    sleep = {"create_duration": f"{round(link_seconds * 1000)}ms"}
    start = 0 if chain_first else CHAIN_SLEEPS - CHAIN_LINKS
    resources: dict[str, tuple[str, Properties]] = {}
    for index in range(CHAIN_SLEEPS):
        after = {"triggers": {"after": f"${{s{index - 1:02}.id}}"}} if start < index < start + CHAIN_LINKS else {}
        resources[f"s{index:02}"] = ("time_sleep", sleep | after)
    return Generated("time", resources, parallel=CHAIN_SLEEPS // CHAIN_LINKS)


def directories(size: int) -> Generated:
    """Built-in resources, so that no provider process hides how the engine grows."""
    return Generated("builtin", {f"d{index}": ("builtin:Directory", {"path": f"d{index}"}) for index in range(size)})


def aws(name: str) -> Generated:
    """A small service, whose objects are all called `name`."""
    statement = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}
    trust = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    resources: dict[str, tuple[str, Properties]] = {
        "network": ("aws_vpc", {"cidr_block": "10.0.0.0/16", "tags": {"Name": name}}),
        "east": ("aws_subnet", {"vpc_id": "${network.id}", "cidr_block": "10.0.1.0/24"}),
        "west": ("aws_subnet", {"vpc_id": "${network.id}", "cidr_block": "10.0.2.0/24"}),
        "gateway": ("aws_internet_gateway", {"vpc_id": "${network.id}"}),
        "workers": ("aws_security_group", {"name": name, "vpc_id": "${network.id}"}),
        "role": ("aws_iam_role", {"name": name, "assume_role_policy": trust}),
        "events": ("aws_sns_topic", {"name": name}),
        "logs": ("aws_cloudwatch_log_group", {"name": name, "retention_in_days": 14}),
        "topic": ("aws_ssm_parameter", {"name": f"/{name}/topic", "type": "String", "value": "${events.arn}"}),
    }
    skipped = ("credentials_validation", "metadata_api_check", "requesting_account_id")
    return Generated("aws", resources, {"region": "us-east-1"} | {f"skip_{check}": True for check in skipped})
