"""A journal's documents, gathered for writing."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ave_adapters.idkmesh.export.decisions import Decision
from ave_adapters.idkmesh.export.documents import Document, outcome_document, plan_document, unbound_reason
from ave_adapters.idkmesh.export.summary import summary_document
from ave_core.errors import AveError


@dataclass
class ShadowRun:
    plans: list[Document] = field(default_factory=list)
    outcomes: list[Document] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    """Decisions that the format cannot hold, by the reason."""

    @classmethod
    def of(cls, decisions: Iterable[Decision], repository: str | None = None) -> "ShadowRun":
        run = cls()
        for decision in decisions:
            if reason := unbound_reason(decision, repository):
                run.skipped[reason] += 1
                continue
            run.plans.append(plan := plan_document(decision, repository))
            if decision.observed is not None:
                run.outcomes.append(outcome_document(decision, decision.observed, plan))
        return run

    def documents(self) -> list[Document]:
        return [*self.plans, *self.outcomes, summary_document(self.plans, self.outcomes)]

    def write(self, folder: Path) -> None:
        """A plan's id changes as its outcome comes in, so two exports in one folder would count it twice."""
        if folder.exists() and any(folder.iterdir()):
            raise AveError(f"{folder} is not empty; give a new folder")
        files = {f"plans/{plan['plan_id']}.json": plan for plan in self.plans}
        files |= {f"outcomes/{outcome['record_id']}.json": outcome for outcome in self.outcomes}
        files["cohort-summary.json"] = summary_document(self.plans, self.outcomes)
        for name in ("plans", "outcomes"):
            (folder / name).mkdir(parents=True)
        for name, document in files.items():
            # `json` indents in pure Python, several times slower.
            (folder / name).write_bytes(msgspec.json.format(json.dumps(document).encode(), indent=2) + b"\n")

    def report(self) -> list[str]:
        """How often AVE disagrees, a line for each subsystem, and what was left out."""
        lines = []
        for subsystem in sorted({plan["subsystem"] for plan in self.plans}):
            plans = {plan["plan_id"]: plan for plan in self.plans if plan["subsystem"] == subsystem}
            outcomes = [outcome for outcome in self.outcomes if outcome["plan_id"] in plans]
            counts = summary_document(list(plans.values()), outcomes)["disagreement"]
            baseline = _share(counts["shadow_vs_baseline_disagree"], counts["shadow_vs_baseline_comparable"])
            seen = sum(outcome["comparison"]["shadow_matches_actual"] is not None for outcome in outcomes)
            actual = _share(seen - counts["shadow_matches_actual"], seen)
            lines.append(
                f"{subsystem}: {len(plans)} plans, {len(outcomes)} outcomes; "
                f"AVE differs from the baseline in {baseline}, and from what was done in {actual}"
            )
        return lines + [f"left out {count}: {reason}" for reason, count in self.skipped.items()]


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole}" + (f" ({part / whole:.1%})" if whole else "")
