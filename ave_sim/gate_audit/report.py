"""An audit as JSON: IDKMesh's report and dependence documents, and AVE's own, which holds both and more."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ave_adapters.tables.cuts import best_cut
from ave_adapters.tables.matrices import ACCEPT, MISSING
from ave_sim.gate_audit import bootstrap, measures, panels
from ave_sim.gate_audit.gate import Gate
from ave_sim.gate_audit.measures import error_rates

Json = dict[str, Any]

TOOL_VERSION = "0.1.0"
"""The release of IDKMesh's computation that these reports agree with. Their schemas fix the tool's name."""


@dataclass(frozen=True)
class Audit:
    """Each part is worked out when first asked for."""

    gate: Gate
    quorum: float
    replicates: int | None = None
    seed: int = 0
    confidence: float = 0.95
    escape_cost: float = 1.0
    budgets: Sequence[float] = ()
    by_seats: bool = False
    """IDKMesh's definition: the quorum is a share of the whole panel, whoever answered."""

    @cached_property
    def _sample(self) -> measures.Sample:
        return measures.Sample(*self.gate.real, self.quorum, by_seats=self.by_seats)

    @cached_property
    def measures(self) -> measures.Measures:
        return self._sample.measure()

    @cached_property
    def names(self) -> list[str]:
        return [member.name for member in self.gate.verdicts.members]

    @cached_property
    def uncertainty(self) -> Json:
        replicates = self.replicates or bootstrap.default_replicates(*self.gate.real[0].shape)
        return bootstrap.uncertainty(self._sample, replicates, self.seed, self.confidence)

    @cached_property
    def blind_spot(self) -> Json | None:
        spot = measures.blind_spot(*self.gate.real)
        return vars(spot) if spot else None

    @cached_property
    def panel(self) -> Json:
        (votes, good), found = self.gate.real, self.measures
        return {
            "quorum": self.quorum,
            "nominal_votes": len(self.names),
            "mean_verifier_accuracy": found.mean_accuracy,
            "mean_pairwise_error_correlation": found.mean_correlation,
            "skipped_correlation_pairs": found.skipped_pairs,
            "error": found.panel_error,
            **error_rates(measures.panel_votes(votes, self.quorum, by_seats=self.by_seats), good),
            "effective_votes": found.effective_votes,
            "heuristic_n_eff": measures.heuristic_votes(len(self.names), found.mean_correlation),
            "effective_votes_ceiling": measures.votes_ceiling(found.mean_accuracy, found.mean_correlation),
        }

    @cached_property
    def probes(self) -> Json | None:
        matrix = self.gate.verdicts
        rows = np.flatnonzero(matrix.probe)
        if not rows.size:
            return None
        breaches = (measures.panel_votes(matrix.votes[rows], self.quorum, by_seats=self.by_seats) == ACCEPT).tolist()
        by_kind: dict[str, dict[str, int]] = {}
        for row, breached in zip(rows.tolist(), breaches, strict=True):
            tally = by_kind.setdefault(matrix.probe_kinds[row], {"total": 0, "breached": 0})
            tally["total"] += 1
            tally["breached"] += breached
        total, count = len(breaches), sum(breaches)
        return {
            "total": total,
            "breached": count,
            "breach_rate": count / total,
            "by_kind": dict(sorted(by_kind.items())),
        }

    @cached_property
    def verifiers(self) -> list[Json]:
        (votes, good), matrix = self.gate.real, self.gate.verdicts
        on_probes = (matrix.votes[matrix.probe] == ACCEPT).sum(axis=0)
        return [
            {
                "id": member.name,
                "accuracy": float(self.measures.accuracy[index]),
                "errors": int(self.measures.joint_errors[index, index]),
                "family": member.family,
                "cost": member.cost,
                "missing": int((column == MISSING).sum()),
                **error_rates(column, good),
                "probes_accepted": int(on_probes[index]),
                "cut": self._cut(index),
            }
            for index, (member, column) in enumerate(zip(matrix.members, votes.T, strict=True))
        ]

    def _cut(self, column: int) -> Json | None:
        """Where to cut the scores of a verifier that gives no verdicts."""
        matrix = self.gate.verdicts
        if column not in matrix.graded:
            return None
        scored = matrix.answered[:, column] & ~matrix.probe
        return vars(best_cut(matrix.scores[scored, column], matrix.good[scored]))

    @cached_property
    def _pair_columns(self) -> NDArray[np.intp]:
        """The first and the second of every pair, in the order of their names."""
        by_name = np.array(sorted(range(len(self.names)), key=self.names.__getitem__))
        return by_name[np.array(np.triu_indices(len(by_name), 1))]

    def pairs(self, most_correlated: int | None = None) -> list[Json]:
        """Every pair, or only that many of those whose errors go together, the closest first."""
        found, (a, b) = self.measures, self._pair_columns
        if most_correlated is not None:
            order = np.argsort(-found.phi[a, b], kind="stable")[:most_correlated]
            order = order[found.phi[a[order], b[order]] > 0]
            a, b = a[order], b[order]
        columns = (a, b, found.phi[a, b], found.joint_errors[a, b], found.errors[a, b], found.errors[b, a])
        return [
            {
                "verifier_a": self.names[first],
                "verifier_b": self.names[second],
                "phi_error": None if math.isnan(phi) else phi,
                "measurable": not math.isnan(phi),
                "joint_error_count": int(joint),
                "a_error_count": int(first_errors),
                "b_error_count": int(second_errors),
            }
            for first, second, phi, joint, first_errors, second_errors in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]

    @cached_property
    def best_panels(self) -> Json:
        (votes, good), matrix = self.gate.real, self.gate.verdicts
        choices, exhaustive = panels.choose(votes, good, matrix.costs, self.escape_cost, self.budgets, self.seed)
        accepting_all, rejecting_all = self.escape_cost * float((~good).mean()), float(good.mean())
        enough = panels.enough(choices, min(accepting_all, rejecting_all))
        rows = []
        for choice in choices:
            verdicts = choice.panel.verdicts(votes)
            rows.append(
                {
                    "budget": choice.budget,
                    "cost": choice.panel.cost,
                    "verifier_ids": [self.names[index] for index in choice.panel.members],
                    "accepts_needed": choice.panel.needed,
                    "loss": choice.loss,
                    "held_out_loss": choice.held_out_loss,
                    "held_out_standard_error": choice.held_out_standard_error,
                    **error_rates(verdicts, good),
                    "unanswered": int((verdicts == MISSING).sum()),
                    "probes_breached": int(choice.panel.accepts(matrix.votes[matrix.probe]).sum()),
                    "enough": choice is enough,
                }
            )
        return {
            "escape_cost": self.escape_cost,
            "exhaustive": exhaustive,
            "folds": min(panels.FOLDS, len(good)),
            "loss_accepting_all": accepting_all,
            "loss_rejecting_all": rejecting_all,
            "choices": rows,
        }

    def warnings(self, *, intervals: bool) -> list[str]:
        found, probes, (_, good) = self.measures, self.probes, self.gate.real
        warnings = self._input_warnings()
        if good.all() or not good.any():
            warnings.append(f"no known-{'bad' if good.all() else 'good'} items: one kind of error is unmeasured")
        if found.effective_votes is None:
            warnings.append("the verifiers' mean accuracy is no better than chance, so effective votes are undefined")
        elif found.effective_votes >= measures.MOST_VOTES:
            warnings.append(f"{measures.MOST_VOTES} effective votes means only that the panel erred too rarely to tell")
        if probes and probes["breached"]:
            warnings.append(
                f"{probes['breached']}/{probes['total']} seeded known-bad probes were accepted by the panel"
            )
        if intervals and not self.uncertainty["sufficient_for_inference"]:
            warnings.append(f"no intervals: they need at least {bootstrap.MIN_ITEMS} items that are not probes")
        return warnings

    def _input_warnings(self) -> list[str]:
        warnings, cells = list(self.gate.verdicts.notes), self.gate.verdicts.votes
        if missing := int((cells == MISSING).sum()):
            rule = "none counts as an accept" if self.by_seats else "a panel decides by the votes that were cast"
            warnings.append(
                f"{missing} of {cells.size} verdicts are missing: {rule}, "
                "and verifiers and pairs are scored on the items that they answered"
            )
        if graded := self.gate.verdicts.graded:
            warnings.append(f"{len(graded)} verifier(s) give scores: each vote comes from a cut chosen on other items")
        if skipped := self.measures.skipped_pairs:
            warnings.append(
                f"{skipped} pair(s) have no measurable correlation, as one verifier was always right or always "
                "wrong; that does not make them independent"
            )
        return warnings

    def report(self, *, intervals: bool = False) -> Json:
        """IDKMesh's report: v0.1, or with intervals v0.2."""
        good, total = self.gate.real[1], len(self.gate.verdicts.items)
        return {
            **self._heading(f"gate-audit-report-v0.{2 if intervals else 1}"),
            "inputs": {
                "candidates": total,
                "non_probe_candidates": len(good),
                "probe_candidates": total - len(good),
                "verifiers": len(self.names),
                "known_good": int(good.sum()),
                "known_bad": int((~good).sum()),
            },
            "verifiers": [{name: row[name] for name in ("id", "accuracy", "errors")} for row in self.verifiers],
            "panel": self.panel,
            **({"uncertainty": self.uncertainty} if intervals else {}),
            "probes": self.probes,
            "warnings": self.warnings(intervals=intervals),
            "provenance": self._provenance("idkmesh gate-audit"),
        }

    def dependence(self) -> Json:
        """IDKMesh's dependence report."""
        return {
            **self._heading("gate-audit-dependence-v0.1"),
            "authority": "diagnostic_only",
            "non_probe_candidate_count": len(self.gate.real[1]),
            "verifier_ids": sorted(self.names),
            "pairs": self.pairs(),
            "warnings": self._input_warnings(),
            "provenance": self._provenance("idkmesh gate-audit-dependence"),
        }

    def everything(self) -> Json:
        return {
            **self.report(intervals=True),
            "schema": "ave-gate-audit-v1",
            "verifiers": self.verifiers,
            "provenance": {"tool": "ave gate-audit", "input_digest_sha256": self.gate.digest},
            "pairs": self.pairs(),
            "blind_spot": self.blind_spot,
            "best_panels": self.best_panels,
        }

    def _heading(self, schema: str) -> Json:
        return {"schema": schema, "gate_id": self.gate.gate_id, "evidence_class": self.gate.evidence_class}

    def _provenance(self, tool: str) -> Json:
        return {"tool": tool, "tool_version": TOOL_VERSION, "input_digest_sha256": self.gate.digest}
