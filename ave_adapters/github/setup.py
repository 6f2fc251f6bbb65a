"""What the adapter runs with, checked before the server starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ave_adapters.fleet.file import Fleet, load_fleet
from ave_adapters.github.client import APP_ID, APP_KEY, TOKEN, Credentials, credentials_in
from ave_adapters.github.roster import Roster
from ave_adapters.github.secret import SECRET, secret_in
from ave_core.errors import AveError


@dataclass(frozen=True)
class Setup:
    fleet: Fleet
    roster: Roster
    credentials: Credentials | None


def load_roster(path: Path) -> tuple[Fleet, Roster]:
    fleet = load_fleet(path)
    if fleet.github is None:
        raise AveError(f"{path} has no `github` block; `ave github init OWNER/REPO` drafts one")
    return fleet, fleet.github


def load_setup(path: Path, environment: Mapping[str, str]) -> Setup:
    fleet, roster = load_roster(path)
    secret, credentials = secret_in(environment), credentials_in(environment)
    if secret is None:
        raise AveError(f"set {SECRET} to the webhook's secret, a long random text")
    if credentials is None and roster.config.mode == "live":
        raise AveError(f"{path}: live mode posts to GitHub; set {APP_ID} and {APP_KEY}, or {TOKEN}")
    return Setup(fleet, roster, credentials)
