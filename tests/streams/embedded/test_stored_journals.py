"""The journal of every release opens whole. `python -m scripts.store_journal` adds this one's."""

import pytest

from streams.journal import Checkpoint, Fold
from streams.journal.records import GENESIS
from tests import journals
from tests.journals import cli
from tests.released import FOLDER, unpacked


@pytest.fixture(params=sorted(path.stem for path in FOLDER.glob("*.zip")))
def stored(request, tmp_path):
    return unpacked(request.param, tmp_path / "data")


def test_every_frame_record_and_checkpoint_opens(stored):
    with journals.reading(stored) as reader:
        assert reader.pools() == ["_unreadable", "default", "second"]
        for pool in reader.pools():
            link = GENESIS
            for frame, record in reader.entries(pool):
                assert record.intact and (record.previous, record.frame_digest) == (link, frame.digest)
                link = record.link
            folds = [Fold.restore(Checkpoint(each, reader.chunks(each))) for each in reader.manifests(pool)]
            assert (folds[-1].offset, folds[-1].link) == (reader.end(pool), link)


def test_its_decisions_are_explained_and_it_takes_more_work(stored, tmp_path):
    assert "=> Recommendation" in cli("explain", "u1", "--pool", "default", "--data-dir", stored).out
    with journals.reading(stored) as reader:
        end = reader.end("default")
    repeat = next(text for text in journals.log() if b'"u1"' in text)
    more = journals.write_log(tmp_path / "more.jsonl", [repeat, repeat.replace(b'"u1"', b'"new"')])
    result = cli("run", more, "--data-dir", stored)
    assert "counted once" in result.out and '"work_unit_id":"new","status":"routed"' in result.out
    assert cli("replay", "--quiet", "--data-dir", stored).code == 0
    assert cli("replay", "--pool", "default", "--from-offset", end, "--data-dir", stored).lines == result.lines


def test_it_replays_and_one_altered_record_is_found(stored):
    """The fixture of this engine version is recomputed, so its decisions change only with the version."""
    result = cli("replay", "--quiet", "--data-dir", stored)
    assert result.code == 0, f"raise ENGINE_VERSION and run `python -m scripts.store_journal`: {result.err}"
    journals.alter_route(stored, after=300)
    assert cli("replay", "--quiet", "--data-dir", stored).code == 1
