"""A MAP-Elites archive: the best verified worker and panel in each cell, so that a generalist erases no specialist.

A cell is a task class and risk band, then latency band, cost band, hosting, family, panel make-up, network
access and context size. After Mouret and Clune, "Illuminating search spaces by mapping elites".
"""

from msgspec import Struct

from ave_core.fleet import WorkerState

CELLS_PER_NICHE = 32
LEAST_TRIALS = 3.0
AXES = ("latency", "cost", "hosting", "family", "panel", "network", "context")

Cell = tuple[str, str, str, str, str, str, str]


class Elite(Struct, array_like=True):
    worker_id: str
    panel: tuple[str, ...]
    quality: float
    """The worker's posterior mean in the class, less one standard deviation."""
    trials: float


class Archive(Struct):
    niches: dict[tuple[str, int], dict[Cell, Elite]] = {}
    """By task class and risk band."""

    def rescore(self, niche: tuple[str, int], worker_id: str, quality: float, trials: float) -> None:
        for elite in self.niches.setdefault(niche, {}).values():
            if elite.worker_id == worker_id:
                elite.quality, elite.trials = quality, trials

    def offer(self, niche: tuple[str, int], cell: Cell, entry: Elite) -> None:
        """A verified success takes the cell from a holder that is no better."""
        cells = self.niches.setdefault(niche, {})
        holder = cells.get(cell)
        if holder is None or entry.quality >= holder.quality:
            cells[cell] = entry
            if len(cells) > CELLS_PER_NICHE:
                del cells[min(cells, key=lambda key: cells[key].quality)]

    def elites(self, niche: tuple[str, int]) -> list[str]:
        return list(dict.fromkeys(elite.worker_id for elite in self.niches.get(niche, {}).values()))

    def evict(self, worker_id: str) -> None:
        for cells in self.niches.values():
            for cell in [cell for cell, elite in cells.items() if elite.worker_id == worker_id]:
                del cells[cell]


def cell_of(worker: WorkerState, latency_s: float, relative_cost: float, panel_kinds: set[str]) -> Cell:
    context = worker.context_tokens
    return (
        "under a minute" if latency_s < 60 else "under an hour" if latency_s < 3600 else "longer",
        "cheap" if relative_cost < 0.5 else "usual" if relative_cost <= 2 else "dear",
        _either(worker.hosted, "hosted", "local"),
        worker.family,
        "+".join(sorted(panel_kinds)),
        _either(worker.network_access, "network", "offline"),
        _either(None if context is None else context > 128_000, "long", "short"),
    )


def _either(flag: bool | None, yes: str, no: str) -> str:
    return "unstated" if flag is None else yes if flag else no
