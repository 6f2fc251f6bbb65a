"""Plays the demo's fleet through a journal, going on from wherever an earlier run stopped."""

import json
from collections.abc import Sequence

from ave_cli.demo.world import RUNS_ON_EVERY_PUSH, demo_fleet
from ave_core.errors import AveError
from ave_core.events.base import Output
from ave_core.events.catalog import OUTPUTS
from ave_core.events.outputs import EvidenceStateDelta
from streams.embedded import Runtime

POOL = "demo"
SEED = 1
UNITS = 1000

_SOURCE = "demo"
_MISSPELT = {"type": "WorkUnit", "pool": POOL, "work_unit_id": "wu-typo", "task_class": "bugfix", "rsik": "high"}
_MISSPELT_STEP = 20


class Demo:
    """The runtime's clock must be `events`. With `rounds`, the fleet's story repeats that many times."""

    def __init__(self, runtime: Runtime, seed: int = SEED, units: int = UNITS, rounds: int = 1) -> None:
        self.runtime = runtime
        self.fleet = demo_fleet(seed, units, POOL, rounds)
        self.news: list[tuple[int, str]] = []
        """What AVE said of its own autonomy to accept, each with the number of work units that had arrived."""
        self.resumed = 0
        """How many inputs an earlier run had already journaled."""
        self._steps = 0
        self._catch_up()

    def step(self) -> bool:
        """Commits the fleet's next events, and hands it the advice. False once all work is settled."""
        texts = self._next_texts()
        if texts:
            for record in self.runtime.submit([(_SOURCE, text) for text in texts]):
                self._observe(record.models)
            self.runtime.delivered()
        return bool(texts)

    def _observe(self, outputs: Sequence[Output]) -> None:
        self.fleet.observe(outputs)
        for output in outputs:
            if isinstance(output, EvidenceStateDelta) and output.kind == "gate" and output.after["side"] == "accept":
                self.news.append((len(self.fleet.seen.jobs), output.reasons[0]))

    def _next_texts(self) -> list[bytes]:
        events = self.fleet.next_batch()
        self._steps += 1
        if self._steps == 1:
            events.append({"type": "Verifier", "pool": POOL, "verifier_id": RUNS_ON_EVERY_PUSH, "automatic": True})
        if self._steps == _MISSPELT_STEP:
            events.append(_MISSPELT)
        return [json.dumps(event).encode() for event in events]

    def _catch_up(self) -> None:
        """A journal is kept for good, so the demo neither deletes one nor adds made-up work to a stranger's."""
        pools = self.runtime.pools()
        if pools and POOL not in pools:
            raise AveError("the data directory holds a journal that is not the demo's; name a new directory")
        for frame, record in self.runtime.reader.entries(POOL):
            if frame.sources[0] != _SOURCE:
                continue  # posted by a visitor, and never seen by the fleet
            texts = self._next_texts()
            if not texts:
                return
            if texts != frame.texts:
                raise AveError(
                    f"from offset {record.offset}, the data directory holds other events than this demo's, as after "
                    "another --seed or --units; name a new directory"
                )
            self.resumed += len(texts)
            outputs = map(json.loads, record.outputs)
            self._observe([OUTPUTS[output["type"]].model_validate(output) for output in outputs])
