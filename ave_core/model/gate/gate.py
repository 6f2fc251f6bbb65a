"""The gate's evidence, and the cuts that follow from it: how safe work must look to be decided with no person."""

import math
from functools import cached_property

from msgspec import Struct, field

from ave_core.exact import clip
from ave_core.model.gate.books import Account, Labels
from ave_core.model.gate.outlook import Outlook, least_labels
from ave_core.model.gate.watch import Change, Watch
from ave_core.policy import DAY_S, Policy, RiskBand, TargetName
from ave_core.records import RISK_BANDS, SIDES, Side

POOL, PAST = "pool", "past"
"""The scope of the pool's own target, and the book of gate audits, whose items count for every risk class."""

_LEAST_MEMORY, _MEMORY_ERRORS, _MEMORY_S = 12_000.0, 300.0, 730 * DAY_S
"""Labels fade over this many candidates, or as many as the target allows this many errors in, and with time."""
_TRAFFIC_MEMORY = (60.0, 1000.0)
_REFRESH_EVENTS = (4.0, 200.0)
_KEPT_AFTER_CHANGE = 0.5
"""Of the least labels that a target needs: enough to give the curve a shape, and too few to vouch for it."""
_IDLE_REFRESHES = 2
_CHANGES_KEPT = 20
_LEAST_WAITING = 50


def target_of(policy: Policy, side: Side, band: RiskBand) -> tuple[str, float | None]:
    """The scope and the target that cover a risk class. Its own target takes the place of the pool's."""
    name: TargetName = "escape_target" if side == "accept" else "false_reject_target"
    if policy.risk_targets and (own := policy.risk_targets.get(band, {}).get(name)) is not None:
        return band, own
    return POOL, getattr(policy, name)


def accounts_for(policy: Policy) -> dict[str, Account]:
    """A new account for each target, by side and scope."""
    accounts: dict[str, Account] = {}
    for side in SIDES:
        for band in RISK_BANDS:
            scope, target = target_of(policy, side, band)
            if target is not None:
                accounts.setdefault(f"{side} {scope}", Account(side, scope, target)).bands += (band,)
    return accounts


class Shift(Struct, tag=True):
    """An account has begun or ceased to decide alone."""

    side: Side
    scope: str
    target: float
    earned: bool


class Gate(Struct, dict=True):
    books: dict[str, Labels] = {}
    """By side and risk class."""
    accounts: dict[str, Account] = {}
    serial: int = 0
    watch: Watch = field(default_factory=Watch)
    changes: list[Change] = []
    news: list[Change | Shift] = []
    """For the life cycle to publish."""
    seen: int = 0
    pending: float = 0.0
    labelled: bool = False
    refreshed_s: float = 0.0
    """Since the cuts were last set: how much has happened, whether a label has come, and when that was."""
    waiting: int = 0
    answers: float = 0.0
    answered_s: float = 0.0
    """Open escalations; a fading count of those answered; and when the last was."""

    def book(self, side: Side, band: str) -> Labels:
        key = f"{side} {band}"
        return self.books.get(key) or self.books.setdefault(key, Labels())

    def account(self, side: Side, band: str) -> Account | None:
        return self.accounts.get(f"{side} {band}") or self.accounts.get(f"{side} {POOL}")

    def account_under(self, policy: Policy, side: Side, band: RiskBand, now_s: float) -> Account | None:
        """The same for a policy that need not be the pool's own, as in a what-if."""
        scope, target = target_of(policy, side, band)
        if target is None:
            return None
        own = self.accounts.get(key := f"{side} {scope}")
        if own is not None and own.target == target and own.confidence == policy.confidence:
            return own
        if (supposed := self._supposed.get((key, target, policy.confidence))) is None:
            supposed = self._supposed[key, target, policy.confidence] = accounts_for(policy)[key]
            self._set_cut(supposed, policy, now_s)
        return supposed

    @cached_property
    def _supposed(self) -> dict[tuple[str, float, float], Account]:
        return {}

    def outlook(self, account: Account, confidence: float, now_s: float) -> Outlook:
        return Outlook(account, self._books_of(account) or [Labels()], confidence, now_s)

    def _books_of(self, account: Account) -> list[Labels]:
        keys = [f"{account.side} {band}" for band in (*account.bands, PAST)]
        return [self.books[key] for key in keys if key in self.books]

    def follow(self, policy: Policy, now_s: float) -> None:
        """Opens a new account for each target that is new or changed. The labels hold for any target."""
        accounts = accounts_for(policy)
        for key, account in accounts.items():
            old = self.accounts.get(key)
            if old is not None and old.target == account.target:
                old.bands, accounts[key] = account.bands, old
            else:
                account.serial = self._next_serial()
        self.accounts = accounts
        self.refresh(policy, now_s)

    def _next_serial(self) -> int:
        self.serial += 1
        return self.serial

    def is_due(self, now_s: float) -> bool:
        enough = self.pending >= clip(self.seen / 16.0, *_REFRESH_EVENTS)
        return enough or (self.pending > 0.0 and now_s - self.refreshed_s >= DAY_S)

    def hurry(self) -> None:
        self.pending = _REFRESH_EVENTS[1]

    def refresh(self, policy: Policy, now_s: float) -> None:
        """Lets old evidence fade, and sets the cuts."""
        strictest = min([account.target for account in self.accounts.values()], default=1.0)
        memory = max(_LEAST_MEMORY, _MEMORY_ERRORS / strictest)
        aged = (now_s - self.refreshed_s) / _MEMORY_S

        def kept(fresh: int) -> float:
            """Work pushes old labels out only while new ones come, so that a quiet spell erases nothing."""
            return 1.0 / (1.0 + aged + self.labelled * fresh / memory)

        for book in self.books.values():
            book.fade_labels(kept(book.fresh))
            book.fade_traffic(1.0 / (1.0 + book.fresh / clip(book.seen / 5.0, *_TRAFFIC_MEMORY)))
            book.fresh = 0
        for account in self.accounts.values():
            wrong = self._set_cut(account, policy, now_s)
            account.fade(kept(account.fresh), wrong - account.target * account.alone)
            account.fresh = 0
            self._announce_shift(account)
        self.pending, self.labelled, self.refreshed_s = 0.0, False, now_s
        self._supposed.clear()

    def _announce_shift(self, account: Account) -> None:
        """A cut that comes and goes at the edge of the evidence is not announced each time."""
        if account.cut:
            earned, account.idle = account.idle < 0, 0
            if earned:
                self.news.append(Shift(account.side, account.scope, account.target, earned=True))
        elif account.idle >= 0:
            account.idle += 1
            if account.idle > _IDLE_REFRESHES:
                account.idle = -1
                self.news.append(Shift(account.side, account.scope, account.target, earned=False))

    def _set_cut(self, account: Account, policy: Policy, now_s: float) -> float:
        """Returns the errors that the account is estimated to hold."""
        account.confidence = policy.confidence
        account.labels = math.fsum([math.fsum(book.labels) for book in self._books_of(account)])
        if account.labels < least_labels(account.target, policy.confidence) and not any(account.unchecked):
            account.cut = account.reach = 0
            return account.wrong
        outlook = self.outlook(account, policy.confidence, now_s)
        account.cut, account.reach, account.rates = outlook.cut(), outlook.reach(), outlook.curve.rates.tolist()
        account.audit_chances = outlook.audit_chances(account.cut, policy.audit_rate)
        return outlook.wrong_so_far

    def start_over(self, change: Change, policy: Policy, now_s: float) -> None:
        """After a change, old labels no longer vouch for new work, and the account pays for the time it went unseen."""
        self.changes = [*self.changes, change][-_CHANGES_KEPT:]
        self.news.append(change)
        accounts = [account for account in self.accounts.values() if account.side == change.side]
        kept = 1.0
        for account in accounts:
            outlook = self.outlook(account, policy.confidence, now_s)
            share = outlook.shares.item(account.cut) * outlook.allowed_share
            unseen = min((change.noticed_candidate - change.began_candidate) * share, account.alone)
            suspected = unseen * account.target  # as if they had erred twice as often as the target allows
            variance = outlook.variance_so_far + suspected * suspected / 4.0
            account.settle(outlook.wrong_so_far + suspected, variance, self._next_serial())
            account.idle = _IDLE_REFRESHES if account.idle >= 0 else -1
            allowed = _KEPT_AFTER_CHANGE * least_labels(account.target, policy.confidence)
            kept = min(kept, allowed / max(outlook.labels, 1.0))
        for key, book in self.books.items():
            if key.startswith(change.side):
                book.fade_labels(kept)
        self.refresh(policy, now_s)

    def escalation_answered(self, policy: Policy, now_s: float) -> None:
        self.answers, self.answered_s = self._recent_answers(policy, now_s) + 1.0, now_s

    def people_are_behind(self, policy: Policy, now_s: float) -> bool:
        """Whether more escalations wait than people have lately answered in half the time that one may wait."""
        return self.waiting >= _LEAST_WAITING and self.waiting > self._recent_answers(policy, now_s)

    def _recent_answers(self, policy: Policy, now_s: float) -> float:
        return self.answers / (1.0 + 2.0 * (now_s - self.answered_s) / policy.max_wait_s)
