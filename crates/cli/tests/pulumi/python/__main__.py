"""A page with a random name and a secret in it. `fault` makes the program go wrong."""

import os
import signal

import pulumi
import pulumi_random as random
from pulumi import dynamic


class Files(dynamic.ResourceProvider):
    def diff(self, _id, olds, news):
        replaces = ["path"] if olds["path"] != news["path"] else []
        return dynamic.DiffResult(bool(replaces) or olds["text"] != news["text"], replaces)

    def create(self, props):
        return dynamic.CreateResult(props["path"], self.update(None, None, props).outs)

    def update(self, _id, _olds, news):
        print("writing", news["text"])
        with open(news["path"], "w") as file:
            file.write(news["text"])
        return dynamic.UpdateResult(news)

    def delete(self, id_, _props):
        os.remove(id_)


class File(dynamic.Resource):
    def __init__(self, name, path, text, opts=None):
        super().__init__(Files(), name, {"path": path, "text": text}, opts)


class Site(pulumi.ComponentResource):
    def __init__(self, name, words, text):
        super().__init__("site:index:Site", name)
        inside = pulumi.ResourceOptions(parent=self)
        pet = random.RandomPet("pet", length=words, opts=inside)
        self.page = File("page", pulumi.Output.concat(pet.id, ".page"), text, inside)
        self.register_outputs({"pet": pet})


config = pulumi.Config()
fault = config.get("fault")
token = random.RandomPassword("token", length=20, special=False)
if fault == "throw":
    raise ValueError("thrown on purpose")
elif fault == "kill":
    token.id.apply(lambda _: os.kill(os.getpid(), signal.SIGKILL))
elif fault == "fail":
    broken = File("broken", "no/such/folder", "text")
    File("dependent", "dependent.page", broken.path)
else:
    parts = config.get("greeting") or "hello", config.require_secret("password"), token.result
    site = Site("site", config.get_int("words") or 1, pulumi.Output.format("{} {} {}", *parts))
    pulumi.export("path", site.page.path)
    pulumi.export("text", site.page.text)
