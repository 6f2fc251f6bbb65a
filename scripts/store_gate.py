"""Stores a saved `Gate` of this engine version as a fixture, which every later release must open.

Run it from the repository's root for each release: `python -m scripts.store_gate`.
"""

from ave_core import ENGINE_VERSION, Gate
from scripts.fixtures import refuse_to_overwrite
from tests.core.library.samples import CHECKS, GOOD, SAVED, UNLABELLED, history, play, work


def main() -> None:
    target = SAVED / f"{ENGINE_VERSION}.ave"
    refuse_to_overwrite(target, __doc__)
    gate = Gate(CHECKS, escape_target=0.1)
    gate(GOOD, id=UNLABELLED)  # A new gate escalates.
    gate.learn(history(200))
    play(gate, work(20))
    SAVED.mkdir(exist_ok=True)
    gate.save(target)
    print(target)


if __name__ == "__main__":
    main()
