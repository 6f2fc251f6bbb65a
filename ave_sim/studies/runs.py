"""Runs the real engine on worlds and seeds, in parallel, and holds what came of it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

from ave_adapters.processes import in_parallel
from ave_core import Engine
from ave_sim.calibration import Calibration, calibrate
from ave_sim.studies.intervals import Estimate, estimate
from ave_sim.studies.metrics import Measures, measure, share_timeline
from ave_sim.studies.policies import Policy
from ave_sim.worlds.fleet import Fleet
from ave_sim.worlds.observations import Observations
from ave_sim.worlds.spec import World


class Cell(NamedTuple):
    world: World
    policy: Policy

    @property
    def key(self) -> tuple[str, Policy]:
        """The same for two cells that would run alike, whatever they are called."""
        return repr(replace(self.world, name="", about="")), self.policy


@dataclass(frozen=True)
class Run:
    measures: Measures
    calibration: Calibration
    watched_shares: list[float]
    by_window: dict[str, list[float]]


def play(world: World, policy: Policy, seed: int, units: int) -> Observations:
    """A policy that has no use for probes is sent none, and so does not pay for them."""
    world = world if policy.wants_probes else replace(world, probe_rate=0.0)
    fleet = Fleet(world, seed, round(units * world.length), policy.settings())
    engine = Engine(seed)
    while batch := fleet.next_batch():
        fleet.observe([output for event in batch for output in engine.handle(event)])
    return fleet.seen


def run_one(task: tuple[Cell, int, int]) -> Run:
    (world, policy), seed, units = task
    seen = play(world, policy, seed, units)
    rulings = [ruling for ruling in seen.rulings if ruling.by_engine]
    calibration = calibrate(
        [ruling.p_defect for ruling in rulings],
        [not ruling.product.good for ruling in rulings],
        [ruling.accepted for ruling in rulings],
    )
    by_window = {
        "load": [window.load for window in seen.windows],
        "queue_windows": [window.queue_windows for window in seen.windows],
        "deferred": [window.signs["deferred"] for window in seen.windows],
        "review_price": [window.signs["prices"]["review"] for window in seen.windows],
    }
    return Run(measure(world, seen), calibration, share_timeline(world, seen), by_window)


class Results:
    """Every cell is run once on each seed. The figures do not depend on `jobs`."""

    def __init__(self, cells: Iterable[Cell], seeds: Sequence[int], units: int) -> None:
        self.seeds, self.units = seeds, units
        self._cells = {cell.key: cell for cell in cells}
        self._runs: dict[tuple[str, Policy], list[Run]] = {}

    def __len__(self) -> int:
        return len(self._cells) * len(self.seeds)

    def gather(self, jobs: int = 1, advance: Callable[[int], None] = lambda runs: None) -> "Results":
        longest_first = sorted(self._cells.values(), key=lambda cell: -cell.world.length)
        tasks = [(cell, seed, self.units) for cell in longest_first for seed in self.seeds]
        self._runs.clear()
        with closing(in_parallel(run_one, tasks, jobs) if jobs > 1 else (run_one(task) for task in tasks)) as done:
            for (cell, _, _), run in zip(tasks, done, strict=True):
                self._runs.setdefault(cell.key, []).append(run)
                advance(1)
        return self

    def runs(self, cell: Cell) -> list[Run]:
        return self._runs[cell.key]

    def values(self, cell: Cell, *names: str) -> list[float]:
        """For each seed, the sum of the named measures."""
        return [sum(run.measures[name] for name in names) for run in self.runs(cell)]

    def mean(self, cell: Cell, *names: str) -> Estimate:
        return estimate(self.values(cell, *names))

    def gain(self, cell: Cell, over: Cell, *names: str) -> Estimate:
        """The difference, paired by seed."""
        return self.mean_gain([(cell, over)], *names)

    def mean_gain(self, pairs: Sequence[tuple[Cell, Cell]], *names: str) -> Estimate:
        """The same, averaged within each seed over several pairs."""
        gains = [
            [ours - theirs for ours, theirs in zip(self.values(cell, *names), self.values(over, *names), strict=True)]
            for cell, over in pairs
        ]
        return estimate(sum(seed) / len(pairs) for seed in zip(*gains, strict=True))
