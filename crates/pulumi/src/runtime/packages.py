"""Prints the `pulumi-plugin.json` of each installed package that has one, a line each."""

import json
from importlib import metadata

for package in metadata.distributions():
    for file in package.files or []:
        if file.name == "pulumi-plugin.json" and len(file.parts) == 2:
            name = file.parts[0].removeprefix("pulumi_").replace("_", "-")
            described = json.loads(file.read_text(encoding="utf-8-sig"))
            print(json.dumps({"name": name, "version": package.version, **described}))
