import json
import random

import pytest

from ave_core.events.base import RESERVED_POOL
from streams.codecs import Decoder
from streams.journal import Frame, Stream
from streams.journal.frames import FRAME_INPUTS
from streams.kafka.framer import Framer
from streams.kafka.inputs import Lane

MESSAGE_BYTES = 1_000_000
LANES = [Lane(n, "t" * 249 if n else "short", "id", n, Stream(f"id/{n}", "control")) for n in range(3)]


def message(rng):
    """Its pool, its value, and whether it is refused."""
    pool = rng.choice(["a", "a", "a", "ü"])
    if rng.random() < 0.1:
        return RESERVED_POOL, rng.choice([None, b"", b"\xff", b"\xc3\x01" + bytes(8)]), True
    size = rng.choices([0, 500, 600_000, 700_000], [2000, 100, 1, 1])[0]
    return pool, json.dumps({"pool": pool, "meta": "x" * size}).encode(), size == 700_000


@pytest.mark.parametrize("seed", range(4))
def test_every_message_is_framed_once_in_order_and_every_frame_fits_a_message(seed):
    rng = random.Random(seed)
    sent = [(rng.randrange(len(LANES)), *message(rng)) for _ in range(4000)]
    batch = [(1000 * offset, lane, offset, value) for offset, (lane, _, value, _) in enumerate(sent)]
    last, seen = {}, 0
    for frame in Framer(Decoder(), True, MESSAGE_BYTES, pytest.fail).frames(batch, LANES):
        assert len(frame.encode()) <= MESSAGE_BYTES and 0 < len(frame) <= FRAME_INPUTS
        assert Frame.decode(frame.encode()) == frame
        for place, offset in enumerate(frame.positions):
            lane, pool, value, refused = sent[offset]
            assert (frame.pool, place in frame.refusals, frame.watermarks_s[place]) == (pool, refused, offset)
            assert frame.streams[frame.stream_indexes[place]] == LANES[lane].stream
            assert frame.sources[place] == f"{LANES[lane].topic}[{lane}]@{offset}"
            assert refused or frame.texts[place] == value
            assert offset > last.get(pool, -1)
            last[pool], seen = offset, seen + 1
    assert seen == len(sent)
