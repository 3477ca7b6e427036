"""Decodes OTLP profile requests with the official opentelemetry-proto package, one a line."""

import json
import sys
from pathlib import Path

from google.protobuf.unknown_fields import UnknownFieldSet
from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import (
    ExportProfilesServiceRequest,
)


def check_known(message):
    assert not len(UnknownFieldSet(message)), f"{type(message)} has fields outside the schema"
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                check_known(each)


def decode(data):
    request = ExportProfilesServiceRequest.FromString(data)
    check_known(request)
    tables = request.dictionary
    for field in tables.DESCRIPTOR.fields:
        table = getattr(tables, field.name)
        elements = [each if isinstance(each, str) else each.SerializeToString() for each in table]
        assert len(set(elements)) == len(elements), field.name
        assert not elements[0] or field.name == "link_table", field.name
    assert (tables.link_table[0].trace_id, tables.link_table[0].span_id) == (bytes(16), bytes(8))
    strings = tables.string_table

    def frame(location):
        (line,) = location.lines
        function = tables.function_table[line.function_index]
        attributes = [tables.attribute_table[index] for index in location.attribute_indices]
        return {
            "name": strings[function.name_strindex],
            "file": strings[function.filename_strindex],
            "line": line.line,
            "module": strings[tables.mapping_table[location.mapping_index].filename_strindex],
            **{strings[each.key_strindex]: each.value.string_value for each in attributes},
        }

    def stack(sample):
        indexes = tables.stack_table[sample.stack_index].location_indices
        return [frame(tables.location_table[index]) for index in reversed(indexes)]

    def labels(sample):
        attributes = [tables.attribute_table[index] for index in sample.attribute_indices]
        found = {strings[each.key_strindex]: each.value.string_value for each in attributes}
        if sample.link_index:
            link = tables.link_table[sample.link_index]
            found.update(trace_id=link.trace_id.hex(), span_id=link.span_id.hex())
        return found

    (resource,) = request.resource_profiles
    (scope,) = resource.scope_profiles
    (profile,) = scope.profiles
    kind, period_kind = profile.sample_type, profile.period_type
    return {
        "labels": {each.key: each.value.string_value for each in resource.resource.attributes},
        "scope": scope.scope.name,
        "type": f"{strings[kind.type_strindex]}/{strings[kind.unit_strindex]}",
        "time_ns": profile.time_unix_nano,
        "duration_ns": profile.duration_nano,
        "period_type": f"{strings[period_kind.type_strindex]}/{strings[period_kind.unit_strindex]}",
        "sample_labels": [labels(sample) for sample in profile.samples],
        "period": profile.period,
        "samples": [[stack(sample), *sample.values] for sample in profile.samples],
    }


for path in sys.argv[1:]:
    print(json.dumps(decode(Path(path).read_bytes())))
