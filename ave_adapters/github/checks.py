"""What AVE's own check should show on a commit."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple
from urllib.parse import urlencode

from ave_adapters.github.facts import Group
from ave_adapters.github.records import Head
from ave_adapters.github.situation import Situation

State = Literal["failure", "pending", "cancelled", "success"]
_WORST_FIRST: tuple[State, ...] = ("failure", "pending", "cancelled", "success")
_REASONS_SHOWN, _REASON_CHARS = 20, 1_000


class Check(NamedTuple):
    state: State
    title: str
    """Plain text, in AVE's own words."""
    summary: str = ""
    """Markdown."""
    url: str | None = None


def worst(checks: Iterable[Check]) -> Check:
    """A check belongs to a commit, which several pull requests may share. It is green only if all of them are."""
    return min(checks, key=lambda check: _WORST_FIRST.index(check.state))


def head_check(now: Situation) -> Check:
    head, pull = now.change.head, now.pull
    if head is None or (head.action != "accept" and (now.change.cancelled or pull.state != "open")):
        if pull.state == "draft":
            return Check("pending", "Waiting until it is ready for review", "AVE does not judge drafts.")
        if pull.is_open:
            return Check("pending", "Checking", "AVE has not yet judged this commit.")
        if head is None or head.advice is None or head.advice.withdrawn or head.action != "reject":
            return Check("cancelled", "Closed before AVE decided", "AVE has not accepted this commit.")
    state, title, what_next = _standing(now, head)
    paragraphs = [what_next, *_working(now, head)]
    url = None
    if dashboard := now.roster.config.dashboard_url:
        url = f"{dashboard}/?{urlencode({'pool': now.roster.pool, 'explain': head.id})}"
        paragraphs.append(f"[See the explanation](<{url}>)")
    else:
        command = shlex.join(["ave", "explain", head.id, "--pool", now.roster.pool])
        paragraphs.append(f"Whoever runs AVE can see the explanation with {_code(command)}.")
    return Check(state, title, "\n\n".join(filter(None, paragraphs)), url)


def _standing(now: Situation, head: Head) -> tuple[State, str, str]:
    if head.action == "accept":
        if objectors := now.objectors:
            return "pending", "Waiting for a person", f"{_codes(objectors)} asked for changes, and should review again."
        if bots := now.lost_approvals(head):
            dismissed = f"The approval of {_verifiers(now, bots)} was dismissed."
            return "pending", "Waiting for a person", f"{dismissed} {_please_review(now)}"
        if head.audit_owed:
            how = "Please review it. Once it is merged, leave a review comment that starts `/ave good` or `/ave bad`."
            return "success", "Accepted, and drawn for an audit", f"The audit does not hold up the merge. {how}"
        return "success", "Accepted", ""
    if head.lapsed:
        if unmet := now.unmet(head):
            return "failure", "A required check did not pass in time", _must_pass(now, unmet)
        return "failure", "Nobody answered in time", f"It is not too late. {_please_review(now)}"
    if head.action == "reject":
        return "failure", "Rejected", _way_out(now, head)
    if needs_person(now, head):
        return "pending", "Waiting for a person", _please_review(now)
    awaited = now.awaited(head)
    if stuck := [name for name in now.unmet(head) if head.action == "escalate" or name not in awaited]:
        return "pending", "Waiting for a required check", _must_pass(now, stuck)
    return "pending", "Checking", f"Waiting for {_verifiers(now, awaited)}." if awaited else ""


def _please_review(now: Situation) -> str:
    """A lone maintainer cannot approve their own pull request."""
    please = "Someone with write access, other than the author, should approve it or request changes."
    if now.reviewers:
        return please
    return f"{please} AVE knows no such reviewer to ask. Whoever runs AVE can also decide it on the dashboard."


def _must_pass(now: Situation, verifier_ids: Iterable[str]) -> str:
    return f"{_verifiers(now, verifier_ids)} must pass, and no approval can stand in for that. Run it, or run it again."


def needs_person(now: Situation, head: Head) -> bool:
    """Nobody is asked to review a commit that a required check may yet turn down."""
    if head.action in ("accept", "reject"):
        return head.action == "accept" and bool(now.lost_approvals(head))
    held = [] if now.may_run_code(head) else [name for name in now.awaited(head) if now.links[name].dispatch]
    is_wanted = head.action == "escalate" or now.roster.people in head.asked or bool(held)
    return is_wanted and not now.people_on(head) and set(now.unmet(head)) <= set(held)


def _way_out(now: Situation, head: Head) -> str:
    results = {name: now.result(name, head) for name in now.links if now.links[name].kind != "review"}
    most_runs = {name: now.roster.verifiers[name].max_runs or 1 for name in results}
    flaky = [name for name, result in results.items() if result.state == "failed" and result.failures < most_runs[name]]
    ways = ["Push a fix."]
    if flaky:
        ways.append(f"If the failure of {_verifiers(now, flaky)} was a flake, a re-run that passes clears it.")
    if head.audit_owed:
        ways.append("This rejection is drawn for an audit: please review the commit, to say whether it was right.")
    if objectors := [review.login for review in now.people_on(head) if review.stance == "objected"]:
        ways.append(f"{_codes(objectors)} asked for changes, which stands until they approve or it is dismissed.")
    elif head.advice is not None and head.advice.basis != "veto":
        ways.append("A new approval from someone with write access overrules AVE.")
    return " ".join(ways)


def _working(now: Situation, head: Head) -> list[str]:
    paragraphs = []
    if advice := head.advice:
        paragraphs.append(_block([reason[:_REASON_CHARS] for reason in advice.reasons[:_REASONS_SHOWN]]))
        if advice.basis == "evidence":
            trust = "measured" if advice.calibration == "measured" else "a guess until more audits are answered"
            paragraphs.append(f"Chance of a defect: {advice.p_defect:.1%} ({trust}).")
    if now.roster.worker_of(now.pull.author) is None:
        paragraphs.append(f"The author, {_code(now.pull.author)}, is not in the fleet file, so AVE asks for more.")
    return paragraphs


def group_check(now: Situation, group: Group, ahead: Sequence[Situation]) -> Check:
    """A merge group passes once every pull request in it is accepted, and the required checks pass on the group."""
    members = [*ahead, now]
    for member in members:
        if (check := head_check(member)).state != "success":
            title = f"Pull request {member.pull.number} is not accepted"
            return Check("pending" if check.state == "pending" else "failure", title, check.summary, check.url)
    heads = [member.change.head for member in members if member.change.head]
    waiting = []
    for validator in sorted({name for head in heads for name in head.event.get("required_validators", ())}):
        on_groups = [name for name in now.offering(validator) if now.links[name].kind not in ("review", "dispatch")]
        results = {name: now.result_on(name, group.sha) for name in on_groups}
        if not results or any(now.satisfies(name, result) for name, result in results.items()):
            continue
        if all(result.state != "pending" for result in results.values()):
            return Check("failure", "A required check did not pass", f"{_code(validator)} did not pass on this group.")
        waiting.append(validator)
    if waiting:
        return Check("pending", "Checking", f"Waiting for {_codes(waiting)} on this merge group.")
    return Check("success", "Accepted", "Every pull request in this group is accepted, and its required checks pass.")


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _plain(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _code(text: str) -> str:
    """Inside code, GitHub makes no link, mention or HTML."""
    fence = _fence(text, 1)
    return f"{fence} {_plain(text)} {fence}"


def _codes(names: Iterable[str]) -> str:
    return ", ".join(map(_code, names))


def _verifiers(now: Situation, verifier_ids: Iterable[str]) -> str:
    """AVE's reasons use the fleet file's names, and the author sees GitHub's, so both are given where they differ."""

    def named(verifier_id: str) -> str:
        link = now.links[verifier_id]
        theirs = (link.review,) if link.review else link.names
        return _code(verifier_id) + ("" if theirs == (verifier_id,) else f" ({_codes(theirs)})")

    return ", ".join(map(named, verifier_ids))


def _block(lines: Sequence[str]) -> str:
    text = "\n".join(map(_plain, lines))
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}" if text else ""
