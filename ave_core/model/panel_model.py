"""The verifiers as the decisions see them: the fit, with trust and their peers' word laid over it."""

import numpy as np

from ave_core.exact import Array, with_odds
from ave_core.fleet import VerifierState, typical_cost
from ave_core.model.fit import Fit
from ave_core.model.gate.audits import Audits
from ave_core.model.paths import Forest, Node
from ave_core.model.peers import odds_factors
from ave_core.model.trust import Trust
from ave_core.tuning import Tuning

_MOST_CACHED = 500_000
"""Entries in the trees, times the verifiers that each has a figure for."""
_LEAST_RATE = 0.002
_STAGE_OVERHEAD = 0.08
"""The bother of asking at all, in typical checks. It keeps a nearly free, nearly useless verifier from going first."""


class PanelModel:
    def __init__(self, fit: Fit, trust: dict[str, Trust], audits: Audits, tuning: Tuning) -> None:
        stale = audits.stale
        self.fit, self.tuning, self.stale = fit, tuning, stale
        self.verifiers = fit.verifiers
        self.typical_cost = typical_cost(v for v in self.verifiers if v.kind != "human" and not v.automatic)
        self.burden = np.array([v.cost / self.typical_cost + _STAGE_OVERHEAD for v in self.verifiers])
        self.discount = np.array([trust[v.id].discount() for v in self.verifiers])
        records = [trust[v.id].peers for v in self.verifiers]
        factors = odds_factors(records, fit.error, fit.strength, audits.anchor)
        self.peer_factors = np.array([factors[0], np.maximum(factors[1], 1.0)])
        self.favour = factors[1] / self.peer_factors[1]
        """The part of its peers' word on a verifier that may not raise trust, and only orders the asking."""
        self.overlap = fit.overlap(stale)
        self.usable = [v for v in self.verifiers if v.available and not trust[v.id].quarantined]
        self.quarantined = _bits([v for v in self.verifiers if trust[v.id].quarantined])
        self.automatic = [v for v in self.usable if v.automatic]
        self.limited = [v for v in self.verifiers if v.capacity is not None and not v.automatic]
        self.usable_bits = _bits(self.usable)
        self.human_bits = _bits([v for v in self.verifiers if v.kind == "human"])
        self.separation: dict[tuple[str, ...], tuple[int, int]] = {}
        self.overall: list[list[float]] = self.rates(None)[0].T.tolist()
        """Per verifier, its false-alarm and miss rates over all classes."""
        self._most_entries = _MOST_CACHED // (len(self.verifiers) + 12)
        self._plant()

    def _plant(self) -> None:
        self._forest = Forest(self.overlap, self.favour, self.burden, self.tuning)
        self._roots: dict[str | None, Node] = {}

    def root(self, task_class: str | None) -> Node:
        if self._forest.entries + self.overlap.entries > self._most_entries:
            self.overlap.forget()
            self._plant()
        found = self._roots.get(task_class)
        if found is None:
            error, strength = self.rates(task_class)
            found = self._roots[task_class] = self._forest.root(np.array([error[0], 1.0 - error[1]]), strength)
        return found

    def rates(self, task_class: str | None) -> tuple[Array, Array]:
        """False-alarm and miss rates as the decisions use them, and the evidence behind each."""
        error, strength = self.fit.errors(task_class)
        error = with_odds(error, self.peer_factors)
        alarm, miss = np.minimum(np.maximum(error, _LEAST_RATE), 1.0 - _LEAST_RATE)
        if self.stale:  # nobody is checking the checkers, so none is thought better than its kind
            miss = np.maximum(miss, self.fit.prior_error[1])
        miss = miss + self.discount * np.maximum(1.0 - alarm - miss, 0.0)
        return np.array([alarm, miss]), strength


def _bits(verifiers: list[VerifierState]) -> int:
    return sum(1 << v.slot for v in verifiers)
