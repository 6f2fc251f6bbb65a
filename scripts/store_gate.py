"""Stores a saved `Gate` of this engine version as a fixture, which every later release must open.

Run it from the repository's root for each release: `python -m scripts.store_gate`.
"""

import argparse

from ave_core import ENGINE_VERSION, Gate
from tests.core.library.samples import CHECKS, GOOD, SAVED, UNLABELLED, history, play, work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="only for a version that has not been released")
    target = SAVED / f"{ENGINE_VERSION}.ave"
    if not parser.parse_args().replace and target.exists():
        parser.error(f"{target.name} exists; raise ENGINE_VERSION, or pass --replace if it was never released")
    gate = Gate(CHECKS, escape_target=0.1)
    gate(GOOD, id=UNLABELLED)  # A new gate escalates.
    gate.learn(history(200))
    play(gate, work(20))
    SAVED.mkdir(exist_ok=True)
    gate.save(target)
    print(target)


if __name__ == "__main__":
    main()
