"""What the audits show and what the targets allow, as plain data for people."""

import math
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from ave_core.events.outputs import Calibration
from ave_core.fleet import VerifierState
from ave_core.model.gate.audits import MEASURED_LABELS, Audits, Escapes
from ave_core.model.gate.books import Account
from ave_core.model.gate.curve import EDGES
from ave_core.model.gate.escape_rate import LEAST_ANSWERED, Sample
from ave_core.model.gate.gate import Gate, Shift
from ave_core.model.gate.outlook import Outlook, least_labels
from ave_core.model.gate.watch import Change
from ave_core.model.gate.wording import standing, target_name, what_changed
from ave_core.model.model import Model
from ave_core.records import RISK_BANDS

STATUSES = ("holding", "learning", "out_of_reach", "unanswered", "over")
"""From the least to the most urgent."""
_MORE_LABELS = (1.25, 1.5, 2.0, 3.0, 5.0, 10.0, 30.0)
_KINDS = {"test": "test suite", "model": "model reviewer", "static": "static analyser"}
_LEAST_SHARE = 0.01
_LEAST_LIVE_WORK = 50
"""Until so many candidates have come, a share describes a gate audit's items, which have every verifier's verdict."""


def calibration(model: Model) -> Calibration:
    return "stale" if model.evidence.audits.stale else "measured" if model.labels >= MEASURED_LABELS else "prior"


def gate_summary(model: Model, now_s: float, origin_s: float | None) -> dict[str, Any]:
    audits = model.evidence.audits
    bands = zip(RISK_BANDS, audits.by_risk, audits.samples, strict=True)
    recent = sum((span.sample for span in audits.spans), Sample())
    return {
        "calibration": calibration(model),
        "audits": {
            "drawn": audits.drawn,
            "answered": audits.answered,
            "labels": model.labels,
            "by_risk": {band: _escapes(audits, [tally], sample) for band, tally, sample in bands},
            "overall": _escapes(audits, audits.by_risk, sum(audits.samples, Sample())),
            "recent": {"accepted": recent.decided, "answered": recent.answered, "escapes": recent.wrong}
            | {"since_s": origin_s + audits.spans[0].start_s if audits.spans and origin_s is not None else None}
            | _rate(recent, audits.stale),
            "false_rejects": {"rejected": audits.rejects.decided, "answered": audits.rejects.answered}
            | {"good": audits.rejects.wrong, **_rate(audits.rejects, audits.stale)},
        },
        "gate": _gate(model, now_s, origin_s),
    }


def audit_signs(model: Model) -> dict[str, Any]:
    """The gate's part of a window's vital signs."""
    samples = model.evidence.audits.samples
    return {
        "audited_accepts": sum(sample.answered for sample in samples),
        "audited_escapes": sum(sample.wrong for sample in samples),
    }


def _escapes(audits: Audits, tallies: list[Escapes], sample: Sample) -> dict[str, Any]:
    tally = Escapes(*map(sum, zip(*map(msgspec.structs.astuple, tallies), strict=True)))
    return msgspec.structs.asdict(tally) | _rate(sample, audits.stale or tally.answered < LEAST_ANSWERED * tally.drawn)


def _rate(sample: Sample, unanswered: bool) -> dict[str, Any]:
    estimate = sample.estimate()
    if estimate is None:
        return {"rate": None, "interval": None, "interval_withheld": "no audit of such a candidate has been answered"}
    if unanswered:
        return {"rate": estimate.rate, "interval": None, "interval_withheld": "drawn audits are going unanswered"}
    return {"rate": estimate.rate, "interval": [estimate.low, estimate.high], "interval_withheld": None}


def _gate(model: Model, now_s: float, origin_s: float | None) -> dict[str, Any]:
    gate, confidence = model.evidence.gate, model.policy.confidence
    kind = missing_kind(model.verifiers.values())
    rows = [target_row(gate, account, confidence, kind, now_s) for account in gate.accounts.values()]
    behind = bool(rows) and gate.people_are_behind(model.policy, now_s)
    sentences = [standing(row) for row in rows]
    if behind:
        sentences.append(f"{gate.waiting} escalations are waiting, so new work is deferred until people catch up.")
    return {
        "status": max((row["status"] for row in rows), key=STATUSES.index, default=None),
        "targets": rows,
        "people_behind": behind,
        "changes": [change_row(change, origin_s) for change in gate.changes],
        "summary": sentences,
    }


def missing_kind(verifiers: Iterable[VerifierState]) -> str:
    """The kind of verifier that is least likely to share the blind spots of these."""
    present = {verifier.kind for verifier in verifiers if verifier.available}
    return next((name for kind, name in _KINDS.items() if kind not in present), "verifier of a new family")


def change_row(change: Change, origin_s: float | None) -> dict[str, Any]:
    times = {name: None if origin_s is None else origin_s + getattr(change, name) for name in ("began_s", "noticed_s")}
    return msgspec.structs.asdict(change) | times | {"side": change.side, "text": what_changed(change, origin_s)}


def announcement(news: Change | Shift, origin_s: float | None) -> tuple[str, dict[str, Any], str]:
    """The subject, the facts and the sentence that the evidence topic gets."""
    if isinstance(news, Change):
        row = change_row(news, origin_s)
        return news.subject, row, f"{row.pop('text')}. AVE will {news.side} less alone until new labels show it is safe"
    target = target_name(news.side, news.scope, news.target)
    verb = "now show" if news.earned else "no longer show"
    return "", msgspec.structs.asdict(news), f"the labels {verb} that AVE can {news.side} work alone and hold {target}"


def target_row(gate: Gate, account: Account, confidence: float, kind: str, now_s: float) -> dict[str, Any]:
    """Shares are of all the work that the target covers, and audits are not taken off them."""
    outlook = gate.outlook(account, confidence, now_s)
    shares = outlook.shares * outlook.allowed_share
    lacking = least_labels(account.target, confidence) - outlook.labels
    share, reach = shares.item(account.cut), max(shares.item(outlook.reach()), shares.item(account.cut))
    more, then = (math.ceil(lacking), None) if lacking > 0.0 else _more_labels(outlook, share, reach)
    limit = EDGES[account.cut] if account.side == "accept" else 1.0 - EDGES[account.cut]
    return {
        "side": account.side,
        "scope": account.scope,
        "target": account.target,
        "status": _status(outlook, share, reach, more),
        "labels": outlook.labels,
        "limit": limit if account.cut else None,
        "share": share,
        "from_past_work": gate.seen < _LEAST_LIVE_WORK,
        "decided": account.alone,
        "estimated_rate": outlook.wrong_so_far / account.alone if account.alone >= 1.0 else None,
        "unanswered": account.unanswered,
        "within_reach": reach if lacking <= 0.0 else None,
        "more_labels": more,
        "share_with_more_labels": then,
        "safest_rate": _safest_rate(outlook) if lacking <= 0.0 else None,
        "missing_kind": kind,
        "share_with_new_verifier": shares.item(outlook.reach(catching=0.5)) if lacking <= 0.0 else None,
    }


def _safest_rate(outlook: Outlook) -> float:
    """Of errors, in the safest tenth of the work."""
    cut = int(np.searchsorted(outlook.shares, 0.1))
    return float(outlook.errors.item(cut) / outlook.shares.item(cut))


def _status(outlook: Outlook, share: float, reach: float, more_labels: int | None) -> str:
    account = outlook.account
    if outlook.wrong_so_far > account.target * account.alone + 1.0:
        return "over"
    if outlook.neglect > 0.0:
        return "unanswered"
    enough = outlook.labels >= 2.0 * least_labels(account.target, outlook.confidence)
    # A sliver of the work may look safe enough, though no likely number of labels would win it.
    only_a_sliver = share < _LEAST_SHARE and more_labels is None and _safest_rate(outlook) > account.target
    if enough and (only_a_sliver or (not account.cut and reach < _LEAST_SHARE)):
        return "out_of_reach"
    return "holding" if account.cut else "learning"


def _more_labels(outlook: Outlook, share: float, reach: float) -> tuple[int | None, float | None]:
    """About how many would win half of what doubt holds back, and the share that they would give."""
    for factor in _MORE_LABELS if reach - share >= 2 * _LEAST_SHARE else ():
        then = min(outlook.shares.item(outlook.cut(factor)) * outlook.allowed_share, reach)
        if then >= (share + reach) / 2.0:
            return int(float(f"{(factor - 1.0) * outlook.labels:.2g}")), then
    return None, None
