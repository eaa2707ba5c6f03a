"""Translates programs to Terraform JSON, runs OpenTofu on them, and records what it does."""

import json
import re
from collections import defaultdict
from decimal import Decimal

from compare_world import SECRET, Failure, Json, Scenario, World, dumps, loads, provider_of, pruned, world

REGISTRY = "registry.terraform.io/hashicorp/"
OPTIONS = {
    "aliases",
    "deleteBeforeReplace",
    "dependsOn",
    "ignoreChanges",
    "import",
    "protect",
    "provider",
    "retainOnDelete",
}
FUNCTIONS = {
    "fn::fromBase64": "base64decode({})",
    "fn::join": "join({}...)",
    "fn::readFile": "file({})",
    "fn::secret": "sensitive({})",
    "fn::select": "element({0}[1], {0}[0])",
    "fn::split": "split({}...)",
    "fn::toBase64": "base64encode({})",
    "fn::toJSON": "jsonencode({})",
}


def is_call(value: Json) -> bool:
    return isinstance(value, dict) and len(value) == 1 and next(iter(value)).startswith("fn::")


def quoted(text: str) -> str:
    """The inside of an HCL string that means exactly `text`."""
    return json.dumps(text, ensure_ascii=False)[1:-1].replace("${", "$${").replace("%{", "%%{")


class Translation:
    """One stage as the content of main.tf.json, in `module`."""

    def __init__(self, program: Json, previous: Json, schemas: Json) -> None:
        self.resources: Json = program["resources"]
        self.schemas = schemas
        self.module: Json = defaultdict(lambda: defaultdict(dict), provider=defaultdict(list))
        self.invokes = 0
        defaults = {name: setting["default"] for name, setting in program.get("config", {}).items()}
        for name, value in (defaults | program.get("variables", {})).items():
            self.module["locals"][name] = self.template(value)
        for name, resource in self.resources.items():
            add = self.add_provider if resource["type"].startswith("pulumi:providers:") else self.add_resource
            add(name, resource)
        for name, resource in previous.items():
            if name not in self.resources and resource.get("options", {}).get("retainOnDelete"):
                self.append("removed", {"from": f"{resource['type']}.{name}", "lifecycle": {"destroy": False}})
        for name, value in program.get("outputs", {}).items():
            self.module["output"][name] = {"value": self.template(value), "sensitive": name.startswith("secret")}

    def append(self, kind: str, block: Json) -> None:
        self.module.setdefault(kind, []).append(block)

    def add_provider(self, name: str, resource: Json) -> None:
        provider = provider_of(resource["type"])
        body = self.block(resource.get("properties", {}), self.schemas[REGISTRY + provider]["provider"])
        self.module["provider"][provider].append(body if resource.get("defaultProvider") else body | {"alias": name})

    def add_resource(self, name: str, resource: Json) -> None:
        type_, options = resource["type"], resource.get("options", {})
        if unsupported := (options.keys() - OPTIONS) | (resource.keys() & {"get"}):
            raise Failure(f"{name}: no translation for {sorted(unsupported)}")
        body = self.block(resource.get("properties", {}), self.schema("resource_schemas", type_))
        body["depends_on"] = [self.reference(other[2:-1]) for other in options.get("dependsOn", [])]
        body["lifecycle"] = {
            "ignore_changes": options.get("ignoreChanges", []),
            "prevent_destroy": options.get("protect", False),
        }
        if options.get("deleteBeforeReplace") is False:
            body["lifecycle"]["create_before_destroy"] = True
        if "provider" in options:
            body["provider"] = f"{provider_of(type_)}.{options['provider'][2:-1]}"
        if "import" in options:
            self.append("import", {"to": f"{type_}.{name}", "id": options["import"]})
        for alias in options.get("aliases", []):
            self.append("moved", {"from": f"{type_}.{alias.split('::')[-1]}", "to": f"{type_}.{name}"})
        self.module["resource"][type_][name] = body

    def schema(self, kind: str, type_: str) -> Json:
        return self.schemas[REGISTRY + provider_of(type_)][kind][type_]

    def block(self, properties: Json, schema: Json) -> Json:
        body: Json = {}
        for key, value in properties.items():
            if nested := schema["block"].get("block_types", {}).get(key):
                body[key] = [self.block(item, nested) for item in (value if isinstance(value, list) else [value])]
                continue
            match schema["block"]["attributes"].get(key, {}).get("type"):
                case ["list" | "set", ["object", fields]] if isinstance(value, list):
                    # SDKv2 declares some blocks as attributes, and then JSON must spell out every field.
                    value = [dict.fromkeys(fields) | item for item in value]
            body[key] = self.template(value)
        return body

    def template(self, value: Json) -> str:
        return "${" + self.expression(value) + "}"

    def expression(self, value: Json) -> str:
        if is_call(value):
            [(function, argument)] = value.items()
            if function == "fn::invoke":
                return self.invoke(argument)
            return FUNCTIONS[function].format(self.expression(argument))
        if isinstance(value, dict):
            return "{" + ", ".join(f'"{quoted(key)}" = {self.expression(item)}' for key, item in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(self.expression, value)) + "]"
        if isinstance(value, str):
            parts = re.split(r"(?<!\$)\$\{([^}]*)\}", value)
            parts[0::2] = [quoted(text.replace("$${", "${")) for text in parts[0::2]]
            parts[1::2] = ["${" + self.reference(path) + "}" for path in parts[1::2]]
            return '"' + "".join(parts) + '"'
        return str(value) if isinstance(value, Decimal) else json.dumps(value)

    def reference(self, path: str) -> str:
        resource = self.resources.get(re.split(r"[.\[]", path)[0])
        return f"{resource['type'] if resource else 'local'}.{path}"

    def invoke(self, call: Json) -> str:
        self.invokes += 1
        type_, name = call["function"], f"invoke{self.invokes}"
        body = self.block(call.get("arguments", {}), self.schema("data_source_schemas", type_))
        self.module["data"][type_][name] = body
        return f"data.{type_}.{name}" + (f".{call['return']}" if "return" in call else "")


def has_unknown(mask: Json) -> bool:
    if isinstance(mask, dict | list):
        return any(map(has_unknown, mask.values() if isinstance(mask, dict) else mask))
    return mask is True


def properties(change: Json) -> Json:
    """Sorts the top-level properties of an update or replacement by what happens to them."""
    before, after, mask = change["before"], change["after"], change["after_unknown"]
    unsure = {key for key in mask if has_unknown(mask[key])}
    unknown = {key for key in mask if mask[key] is True}
    touched = {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}
    changes = unsure | {key for key in touched if pruned(before.get(key)) != pruned(after.get(key))}
    groups = {
        "changes": changes,
        "unknown": unknown,
        "partlyUnknown": unsure - unknown,
        "forcesReplace": {path[0] for path in change.get("replace_paths", [])} & changes,
        "cosmetic": touched - changes,
    }
    return {group: sorted(keys) for group, keys in groups.items() if keys}


def step(change: Json) -> Json:
    actions = change["actions"]
    if len(actions) == 2:
        if "importing" in change:
            raise Failure("an import that replaces what it imports is a mistake in the scenario")
        return {"action": "replace", "first": actions[0]} | properties(change)
    action = "import" if "importing" in change else {"no-op": "same", "forget": "delete"}.get(actions[0], actions[0])
    return {"action": action} | (properties(change) if actions == ["update"] else {})


def summary(plan: Json) -> Json:
    def managed(section: str) -> Json:
        changes = {entry["name"]: entry["change"] for entry in plan.get(section, []) if entry["mode"] == "managed"}
        return {name: change for name, change in changes.items() if (change["before"], change["after"]) != (None, None)}

    drift = {name: change for name, change in managed("resource_drift").items() if change["before"] != change["after"]}
    real = {name for name, change in drift.items() if pruned(change["before"]) != pruned(change["after"])}
    return {
        "resources": {name: step(change) for name, change in managed("resource_changes").items()},
        "drift": {name: drift[name]["actions"][0] for name in real},
        "cosmeticDrift": sorted(drift.keys() - real),
    }


def record_stage(place: World, number: int) -> Json:
    place.script(f"{number}.before.sh")
    planned = place.run("tofu", "plan", "-no-color", "-out=plan", ok=(0, 1))
    if planned.returncode:
        if "instance cannot be destroyed" not in planned.stderr.lower():
            raise Failure(f"stage {number}: {planned.stderr}")
        place.verify(number, {})
        return {"refused": True}
    stage = summary(loads(place.run("tofu", "show", "-json", "plan").stdout))
    place.run("tofu", "apply", "-no-color", "plan")
    stored = loads((place.work / "terraform.tfstate").read_text())["outputs"]
    outputs = {name: SECRET if output.get("sensitive") else output["value"] for name, output in stored.items()}
    place.verify(number, outputs)
    events = map(loads, place.run("tofu", "plan", "-json").stdout.splitlines())
    return stage | {
        "outputs": {name: value for name, value in outputs.items() if not name.startswith("volatile")},
        "settled": all(event["change"]["action"] == "read" for event in events if event["type"] == "planned_change"),
    }


def record(scenario: Scenario) -> None:
    with world(scenario) as place:
        required = {provider: {"source": REGISTRY + provider} for provider in scenario.providers}
        (place.work / "providers.tf.json").write_text(json.dumps({"terraform": {"required_providers": required}}))
        place.run("tofu", "init", "-no-color", "-plugin-dir", place.env["STEPWRIGHT_PLUGIN_DIR"])
        schemas = json.loads(place.run("tofu", "providers", "schema", "-json").stdout)["provider_schemas"]
        stages = []
        previous: Json = {}
        for number, program in enumerate(scenario.programs, 1):
            module = Translation(program, previous, schemas).module
            (place.work / "main.tf.json").write_text(dumps({kind: body for kind, body in module.items() if body}, 2))
            stages.append(record_stage(place, number))
            previous = program["resources"]
        place.run("tofu", "destroy", "-no-color", "-auto-approve")
        place.script("destroy.check.sh")
    one_line_lists = re.sub(r"\[\n[^\[\]{}]*\]", lambda m: dumps(loads(m[0])), dumps({"stages": stages}, indent=2))
    scenario.expected.write_text(one_line_lists + "\n")
