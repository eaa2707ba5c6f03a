#!/usr/bin/env python3
"""The plugin `notes`: a note is a file. It previews nothing, takes no secrets, and gives no settings back."""

import asyncio
import json
import os
import sys
from pathlib import Path

import grpc
from google.protobuf import any_pb2, empty_pb2
from pulumi.provider.experimental import provider as p
from pulumi.provider.experimental import server
from pulumi.provider.experimental.property_value import PropertyValue
from pulumi.runtime.proto import provider_pb2, status_pb2


class Notes(p.Provider):
    async def get_schema(self, request):
        return p.GetSchemaResponse(json.dumps({"resources": {"notes:index/note:Note": {}}}))

    async def configure(self, request):
        self.suffix = request.args["suffix"].value
        return p.ConfigureResponse(accept_secrets=False, supports_preview=False)

    async def check(self, request):
        assert request.type == "notes:index/note:Note"
        failures = [] if "text" in request.new_inputs else [p.CheckFailure("text", "is needed")]
        return p.CheckResponse(request.new_inputs, failures)

    async def diff(self, request):
        return p.DiffResponse()

    async def create(self, request):
        return p.CreateResponse(request.name, self.write(request.name, request.properties))

    async def update(self, request):
        return p.UpdateResponse(self.write(request.name, request.news))

    async def read(self, request):
        file = Path(request.resource_id)
        if not file.exists():
            return p.ReadResponse("")
        return p.ReadResponse(file.name, {"text": PropertyValue(file.read_text())}, request.inputs)

    async def delete(self, request):
        Path(request.resource_id).unlink()

    async def invoke(self, request):
        return p.InvokeResponse({"suffix": PropertyValue(self.suffix)})

    def write(self, name, inputs):
        text = inputs["text"].value + self.suffix
        Path(name).write_text(text)
        if name == "fatal":
            os._exit(1)
        return {"text": PropertyValue(text)}


create, update = server.ProviderServicer.Create, server.ProviderServicer.Update
cancelled = asyncio.Event()


async def create_or_damage(self, request, context):
    answer = await create(self, request, context)
    if answer.id == "slow":
        await cancelled.wait()
        await context.abort(grpc.StatusCode.UNKNOWN, "context canceled")
    if answer.id == "damaged":
        await fail_partly(context, answer.id)
    return answer


async def update_until_cancelled(self, request, context):
    answer = await update(self, request, context)
    if request.id in ("slow-to-update", "slow-to-rename"):
        await cancelled.wait()
        await fail_partly(context, request.id.replace("slow-to-rename", "renamed"))
    return answer


async def fail_partly(context, resource_id):
    detail = any_pb2.Any()
    detail.Pack(provider_pb2.ErrorResourceInitFailed(id=resource_id, reasons=["it never got ready"]))
    status = status_pb2.Status(details=[detail]).SerializeToString()
    await context.abort(grpc.StatusCode.UNKNOWN, "failed", (("grpc-status-details-bin", status),))


async def cancel(self, request, context):
    cancelled.set()
    return empty_pb2.Empty()


async def check_config_in_silence(self, request, context):
    return provider_pb2.CheckResponse()


server.ProviderServicer.Cancel = cancel
server.ProviderServicer.CheckConfig = check_config_in_silence
server.ProviderServicer.Create = create_or_damage
server.ProviderServicer.Update = update_until_cancelled
server.main(sys.argv[1:], "1.2.0", Notes())
