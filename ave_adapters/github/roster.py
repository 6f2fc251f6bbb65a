"""What the `github` block implies for the fleet's members, so that `ave check` and `ave apply` see the same fleet."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from ave_adapters.github.config import GitHub, Link
from ave_core.events.control import Verifier, Worker

PEOPLE = "people"
"""The verifier that stands for everyone with write access, unless the fleet has a human verifier of its own."""
PERSON = "person"
"""The one worker that all human authors share: AVE keeps no score of a person."""
RUNS = 2


@dataclass(frozen=True)
class Roster:
    """A `github` block, with the members that it refers to."""

    config: GitHub
    pool: str
    workers: dict[str, Worker]
    verifiers: dict[str, Verifier]

    @property
    def people(self) -> str | None:
        """The verifier whose verdicts are people's reviews."""
        humans = (name for name, verifier in self.verifiers.items() if verifier.kind == "human")
        return next((name for name in humans if name not in self.config.verifiers), None)

    @property
    def digest(self) -> str:
        """Of what decides how a commit's runs and reviews are read."""
        parts = [self.config.model_dump_json(include={"verifiers", "agents"})]
        parts += [verifier.model_dump_json(include={"max_runs", "may_skip"}) for verifier in self.verifiers.values()]
        return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]

    def worker_of(self, login: str) -> str | None:
        return PERSON if login in self.config.people else self.config.agents.get(login)

    def required(self, repository: str) -> tuple[str, ...]:
        """By default, the validators of every test or static check that starts by itself."""
        if self.config.required is not None:
            return self.offered(repository, self.config.required)
        linked = [self.verifiers[name] for name in self.config.links(repository)]
        checks = [verifier for verifier in linked if verifier.automatic and verifier.kind in ("test", "static")]
        return tuple(dict.fromkeys(name for verifier in checks for name in verifier.validators or ()))

    def offered(self, repository: str, validators: tuple[str, ...]) -> tuple[str, ...]:
        """Leaves out the validators that are run only in other repositories."""
        links = self.config.verifiers
        here = [each for name, each in self.verifiers.items() if name not in links or links[name].covers(repository)]
        return tuple(name for name in validators if any(name in (each.validators or ()) for each in here))

    def faults(self) -> Iterator[str]:
        config = self.config
        for name in sorted(config.verifiers.keys() - self.verifiers.keys()):
            yield f"github.verifiers: {name!r} is not among the fleet's `verifiers`"
        for login, worker in config.agents.items():
            if worker not in self.workers:
                yield f"github.agents: {login!r} maps to {worker!r}, which is not among the fleet's `workers`"
        offered = {name for verifier in self.verifiers.values() for name in verifier.validators or ()}
        wanted = {*(config.required or ()), *(name for rule in config.paths for name in rule.required)}
        for name in sorted(wanted - offered):
            yield f"github: {name!r} is required, and no verifier lists it among its `validators`"
        if self.people is None:
            yield f"github: {PEOPLE!r} is kept for people's reviews; rename that verifier, or add one of kind human"


def roster_of(config: GitHub, pool: str, workers: dict[str, Worker], verifiers: dict[str, Verifier]) -> Roster:
    """Fills in what the file leaves out. Whatever it states stands."""
    workers, verifiers = dict(workers), dict(verifiers)
    for name, link in config.verifiers.items():
        if name in verifiers:
            stated = verifiers[name].model_dump(exclude_unset=True)
            verifiers[name] = Verifier.model_validate(_defaults(name, link) | stated)
    roster = Roster(config, pool, workers, verifiers)
    if roster.people is None:
        # No plan asks for it, so people's time goes to escalations and audits alone. What they say still counts.
        people = Verifier(pool=pool, verifier_id=PEOPLE, family=PEOPLE, kind="human", available=False)
        verifiers.setdefault(PEOPLE, people)
    if config.people:
        workers.setdefault(PERSON, Worker(pool=pool, worker_id=PERSON, family="human-authors", max_risk=config.risk))
    return roster


def _defaults(name: str, link: Link) -> dict[str, object]:
    is_bot = link.kind == "review"
    return {
        "kind": "model" if is_bot else "test",
        "validators": (name,),
        "automatic": link.kind != "dispatch",
        "max_runs": 1 if is_bot else RUNS,
    }
