"""What was written with a released schema still reads, and a registry that holds it takes today's."""

import io
import json

import fastavro
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from ave_core import Engine
from ave_core.events.catalog import OUTPUTS
from ave_core.events.parsing import parse_event
from streams.codecs import Decoder, Encoder, encode_input, encode_output
from streams.codecs.avro import shipped_schemas
from streams.codecs.schemas import VERSION, avro_schema, schema_root, topic_schema
from tests import journals
from tests.streams.codecs.records import EVENTS, single_object
from tests.streams.codecs.registry_server import can_read

RELEASED = [path for version in range(1, VERSION) for path in sorted(schema_root().glob(f"v{version}/*.avsc"))]


def outputs_of_every_kind():
    engine = Engine()
    events = [*EVENTS, *map(json.loads, journals.log(120)), {"type": "WorkUnit"}]
    return list({output.type: output for event in events for output in engine.handle(event)}.values())


def in_version_1(current):
    """The same record, as a producer with the first schema would have written it."""
    schema = shipped_schemas()[current[2:10]].parsed
    record = fastavro.schemaless_reader(io.BytesIO(current[10:]), schema)
    name = schema["name"].rpartition(".")[2]
    return single_object(json.loads((schema_root() / "v1" / f"{name}.avsc").read_text()), record)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_each_schema_is_backward_compatible_with_its_released_versions(path):
    assert can_read(json.dumps(avro_schema(path.stem)), path.read_text())
    if path.stem in OUTPUTS:
        assert can_read(json.dumps(topic_schema(path.stem)), path.read_text())


@pytest.mark.parametrize("event", EVENTS, ids=lambda event: event["type"])
def test_an_input_of_version_1_is_read(event):
    current = encode_input(parse_event(event), avro=True)
    decoded = Decoder().decode(in_version_1(current))
    assert decoded.refusal is None and parse_event(decoded.text) == parse_event(Decoder().decode(current).text)


def test_an_output_of_version_1_is_read():
    for output in outputs_of_every_kind():
        read = json.loads(Decoder().decode_output(in_version_1(encode_output(output, avro=True))))
        known = {
            field["name"] for field in json.loads((schema_root() / "v1" / f"{output.type}.avsc").read_text())["fields"]
        }
        written = json.loads(encode_output(output))
        assert {name: read[name] for name in known} == {name: written[name] for name in known}


@pytest.mark.parametrize("first", [None, "EvidenceStateDelta", "DiversityReport"])
def test_both_types_on_the_evidence_topic_are_readable_whatever_the_release_registered(registry, first):
    if first:
        registry.add((schema_root() / "v1" / f"{first}.avsc").read_text(), "ave.evidence-value")
    shared = [output for output in outputs_of_every_kind() if output.topic == "evidence"]
    assert len(shared) == 2
    encoder, place = Encoder("confluent", registry.config), SerializationContext("ave.evidence", MessageField.VALUE)
    client = SchemaRegistryClient(registry.config)
    theirs = AvroDeserializer(client, return_record_name=True, conf={"subject.name.strategy.type": "TOPIC"})
    for output in shared:
        raw = encoder.encode(output, "ave.evidence")
        name, record = theirs(raw, place)
        assert (name, record["id"]) == (f"ave.{output.type}", output.id)
        assert Decoder(registry.config).decode_output(raw) == encode_output(output)
