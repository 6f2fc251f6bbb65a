import json
import re

import pytest

from ave_web import intake
from streams.kafka.topics import partition_of
from tests import journals
from tests.kafka.workers import wait_for
from tests.web.servers import WITH_TOKENS, Caller, unit

pytestmark = pytest.mark.kafka


def test_any_worker_answers_for_any_pool(start_worker):
    workers = [start_worker("--clock", "events", "--port", "0", env=WITH_TOKENS, wait=False) for _ in range(2)]
    for worker in workers:
        worker.wait_until_ready()
    first, second = callers = [Caller(re.search(r"http://\S+", each.log)[0]).using("operator") for each in workers]
    wait_for(lambda: all(each.get("/metrics").text.count('stage="journal"') == 1 for each in callers), "a share each")
    pools = {partition_of(name, 2): name for name in "abcdefgh"}.values()
    for pool, poster in zip(pools, callers, strict=True):
        texts = journals.log(400, pool)
        answer = poster.post(b"\n".join(texts), intake.LINES)
        assert (answer.status, answer.json) == (202, {"accepted": 400})
        wait_for(lambda pool=pool: first.get("/v1/state", pool=pool).json.get("offset") == 400, "the fold")
        for caller in callers:
            assert caller.get("/v1/outputs", pool=pool).json["outputs"] == list(map(json.loads, journals.direct(texts)))
            assert caller.get("/v1/state", pool=pool).json["offset"] == 400
            assert caller.get("/v1/explain", pool=pool, id="u3").json["steps"][0]["working"]
            assert caller.get("/v1/series", pool=pool).json["windows"] > 0
            assert len(caller.get("/v1/decisions", pool=pool).json["decisions"]) >= 50
        assert second.using("producer").post(unit("late", pool=pool)).status == 202
        later = first.using("worker").get("/v1/outputs", pool=pool, from_=400, wait_s=50).json["outputs"]
        assert later[0]["work_unit_id"] == "late"
    assert [each.get("/readyz").status for each in callers] == [200, 200]
    assert [each.get("/metrics").text.count("\nave_inputs_total{") for each in callers] == [1, 1]
    assert first.post(unit(risk=2)).json["field"] == "risk"
    assert [worker.stop() for worker in workers] == [0, 0]
