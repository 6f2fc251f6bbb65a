"""Stores a journal of this engine version and format as a fixture, which every later release must open.

Run it from the repository's root for each release: `python -m scripts.store_journal`.
"""

import json
import shutil
import tempfile
from pathlib import Path

from ave_core import ENGINE_VERSION
from scripts.fixtures import refuse_to_overwrite
from streams.embedded import Runtime
from streams.journal.checkpoints import MANIFEST, STATE
from streams.journal.frames import FRAME
from streams.journal.records import RECORD
from tests import journals
from tests.released import FOLDER

CURRENT = f"{ENGINE_VERSION}-format-{max(kind.version for kind in (FRAME, RECORD, STATE, MANIFEST))}"


def rare_inputs() -> list[bytes]:
    items = [{"item_id": f"i{n}", "good": n % 3 > 0, "verdicts": {"v0": "accept", "v1": "reject"}} for n in range(12)]
    events = [
        {"type": "GateAudit", "audit_id": "a", "items": items},
        {"type": "Probe", "candidate_id": "probe"},
        {"type": "PolicyUpdate", "review_capacity": 100},
        {"type": "VerificationResult", "candidate_id": "early", "verifier_id": "v0", "verdict": "accept"},
        {"type": "WorkUnit", "work_unit_id": "misspelt", "task_clas": "x"},
    ]
    return [*(json.dumps(event).encode() for event in events), b"\xff not an event"]


def write(directory: str) -> None:
    """Two pools on the events' clock, then the live clock with a tick."""
    texts = journals.log(700)
    journals.store(directory, [*texts[:600], *journals.log(150, "second", 2), *texts[13:30], *rare_inputs()], 100, 250)
    wall = [journals.START_S + 200]
    with Runtime(directory, wall=lambda: wall[0]) as runtime:
        runtime.submit(("live", text) for text in texts[600:])
        wall[0] += 400
        runtime.tick()
        runtime.delivered()


def main() -> None:
    target = FOLDER / f"{CURRENT}.zip"
    refuse_to_overwrite(target, __doc__)
    with tempfile.TemporaryDirectory() as directory:
        write(directory)
        # RocksDB's own diagnostics are not data.
        for path in Path(directory, "journal").glob("LOG*"):
            path.unlink()
        print(shutil.make_archive(str(FOLDER / CURRENT), "zip", directory))


if __name__ == "__main__":
    main()
