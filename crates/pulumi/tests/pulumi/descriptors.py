"""Prints each field of each message in Pulumi's SDK: MESSAGE FIELD NUMBER KIND, with the kind in prost's words."""

from google.protobuf import struct_pb2
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from pulumi.runtime.proto import alias_pb2, callback_pb2, engine_pb2, errors_pb2, provider_pb2, resource_pb2, status_pb2


def kind(field):
    inner = field.message_type
    if inner and inner.GetOptions().map_entry:
        return f"map:{kind(inner.fields[0])}:{kind(inner.fields[1])}"
    name = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower().replace("enum", "int32")
    return f"repeated:{name}" if field.is_repeated else name


def describe(message):
    for field in message.fields:
        print(message.name, field.name, field.number, kind(field))
    for inner in message.nested_types:
        describe(inner)


for module in [struct_pb2, alias_pb2, callback_pb2, engine_pb2, errors_pb2, provider_pb2, resource_pb2, status_pb2]:
    for message in module.DESCRIPTOR.message_types_by_name.values():
        describe(message)
