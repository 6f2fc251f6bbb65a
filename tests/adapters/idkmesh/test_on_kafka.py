import json

import pytest

from ave_adapters.idkmesh import topic_of
from streams.client import Client
from streams.kafka.reader import KafkaReader
from tests.adapters.idkmesh.documents import connector, manifest, mapping, plan, result, unit
from tests.kafka.workers import ave

pytestmark = pytest.mark.kafka


def test_documents_by_publish_and_on_their_own_topics_get_advice_replay_and_export(
    kafka_settings, start_worker, tmp_path
):
    worker, reader = start_worker(), KafkaReader(kafka_settings)
    published, produced = unit("shop/published"), unit("shop/produced")
    made = manifest(published)
    folder = tmp_path / "documents"
    folder.mkdir()
    for number, document in enumerate(
        [result(published, made), made, plan(published), published, [connector()], mapping()]
    ):
        (folder / f"{number}.json").write_text(json.dumps(document, indent=2))
    assert ave(kafka_settings, "publish", folder).stderr == "published 6 events\n"
    worker.wait_for(lambda: reader.end("default") >= 6, "the folder")

    with Client(kafka_settings) as client:
        for document in (result(produced, manifest(produced)), manifest(produced), produced):
            raw = json.dumps(document).encode()
            client.send(topic_of(raw), raw, "any key")
        client.send("candidates", json.dumps(connector("intruder")).encode(), "any key")
    worker.wait_for(lambda: reader.end("default") >= 10, "the single documents")

    replayed = ave(kafka_settings, "ave-replay", "--from-offset", 0)
    outputs = list(map(json.loads, replayed.stdout.splitlines()))
    assert replayed.returncode == 0
    assert [output["action"] for output in outputs if "action" in output] == ["accept", "accept"]
    assert [output["reason"] for output in outputs if "reason" in output] == [
        "connector profile: belongs on the control topic, not candidates"
    ]
    assert json.loads(ave(kafka_settings, "export").stdout.splitlines()[-1])["counts"]["joined"] == 4
