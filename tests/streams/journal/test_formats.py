import random

import pytest

from ave_core.errors import AveError
from streams.journal import Damaged, Frame, Stream
from streams.journal.pieces import Joiner, split


@pytest.fixture
def frame():
    made = Frame("ü", 12.5)
    made.add(b'{"type":"Tick"}', "clock", 1.0)
    made.add(b"\xff\x00", "topic@4", 2.0, "not JSON", Stream("id:0", "candidates"), 4)
    return made


def test_a_frame_survives_storage(frame):
    assert Frame.decode(frame.encode()) == frame
    assert (frame.stream_indexes, frame.refusals) == ([-1, 0], {1: "not JSON"})


def test_each_frame_has_its_own_secret_seed(frame):
    assert frame.seed != Frame("ü", 12.5).seed
    assert str(frame.seed) not in repr(frame)


def test_any_changed_byte_is_noticed(frame):
    sealed = frame.encode()
    for place in range(len(sealed)):
        with pytest.raises(AveError):
            Frame.decode(sealed[:place] + bytes([sealed[place] ^ 1]) + sealed[place + 1 :])


def test_a_later_format_asks_for_an_upgrade_and_is_not_called_damaged(frame):
    sealed = frame.encode()
    with pytest.raises(AveError, match=r"format 99 .* upgrade") as caught:
        Frame.decode(sealed[:4] + b"\x63" + sealed[5:])
    assert not isinstance(caught.value, Damaged)


def test_a_watermark_for_only_some_inputs_is_a_bug(frame):
    frame.add(b'{"type":"Tick"}', "clock")
    with pytest.raises(ValueError, match="only some"):
        frame.encode()


@pytest.mark.parametrize("size", [1, 99, 100, 101, 1000])
def test_pieces_join_into_what_was_split(size):
    item, joiner = random.Random(size).randbytes(size), Joiner()
    joined = [joiner.feed(piece, 7 + n) for n, piece in enumerate(split(item, 100))]
    assert joined == [None] * ((size - 1) // 100) + [(item, 7)]


def test_pieces_that_a_crash_or_a_seek_cut_off_are_dropped():
    lost, kept, joiner = split(b"a" * 250, 100), split(b"b" * 250, 100), Joiner()
    messages = [*lost[1:], *lost[:2], *kept, lost[0], b"small"]
    assert [found[0] for message in messages if (found := joiner.feed(message))] == [b"b" * 250, b"small"]


@pytest.mark.parametrize("seed", range(20))
def test_a_cut_frame_keeps_each_input_with_its_columns(seed):
    def rows(frame):
        streams = [None if index < 0 else frame.streams[index] for index in frame.stream_indexes] or [None] * len(frame)
        positions = frame.positions or [0] * len(frame)
        refusals = map(frame.refusals.get, range(len(frame)))
        return list(zip(frame.texts, frame.sources, frame.watermarks_s, refusals, streams, positions, strict=True))

    rng, whole, most_bytes = random.Random(seed), Frame("p", 1.0), 10 ** (2 + seed % 5)
    for n in range(rng.choice([1, 50, 2500])):
        stream = rng.choice([None, Stream("a", "control"), Stream("b", "outcomes")])
        whole.add(rng.randbytes(rng.randrange(99)), f"s{n}", n, rng.choice([None, "bad"]), stream, n if stream else 0)
    parts = [Frame.decode(part.encode()) for part in whole.cut(most_bytes)]
    assert [row for part in parts for row in rows(part)] == rows(whole)
    assert all(len(part) <= 1000 and sum(map(len, part.texts[:-1])) < most_bytes for part in parts)
