"""The named worlds. Each is `base` with one thing gone wrong."""

from dataclasses import replace

from ave_sim.worlds.spec import Change, TaskClass, VerifierSpec, WorkerSpec, World

_CLASSES = (
    TaskClass("bugfix", 0.42),
    TaskClass("feature", 0.30, review_cost=1.3, novelty=0.1),
    TaskClass("docs", 0.20, review_cost=0.5),
    TaskClass("migration", 0.08, review_cost=1.2, novelty=0.2, validators=("unit-tests",), rare=True),
)

_WORKERS = (
    WorkerSpec("atlas-large", "atlas", 3.0, 0.84, {"feature": 0.78, "migration": 0.55}, 0.9, latency_s=90),
    WorkerSpec("atlas-small", "atlas", 0.7, 0.62, {"docs": 0.86, "migration": 0.30}, 0.7, latency_s=30),
    WorkerSpec("birch-large", "birch", 2.4, 0.74, {"feature": 0.82, "migration": 0.50}, 0.85, latency_s=80),
    WorkerSpec("birch-small", "birch", 0.6, 0.55, {"docs": 0.78, "migration": 0.25}, 0.7, latency_s=30),
    WorkerSpec("cedar-coder", "cedar", 1.2, 0.66, {"bugfix": 0.80, "docs": 0.55, "migration": 0.40}, 0.8),
    WorkerSpec("delta-local", "delta", 0.4, 0.42, {"migration": 0.78}, 0.6, latency_s=120, capacity=6),
)

# cedar and ember are two vendors' wrappers around one model.
_VERIFIERS = (
    VerifierSpec("ci", "ci", "tests", 0.6, 0.62, 0.02, {"docs": 0.10, "migration": 0.75}, "test", ("unit-tests",), 60),
    VerifierSpec("lint", "lint", "static", 0.2, 0.25, 0.03, {"docs": 0.40}, "static", latency_s=5),
    VerifierSpec("atlas-review", "atlas", "atlas", 1.8, 0.86, 0.06, latency_s=40),
    VerifierSpec("atlas-skim", "atlas", "atlas", 0.6, 0.66, 0.09, latency_s=10),
    VerifierSpec("birch-review", "birch", "birch", 1.2, 0.78, 0.05, {"migration": 0.55}),
    VerifierSpec("cedar-review", "cedar", "cedar", 0.8, 0.74, 0.08, {"docs": 0.55}),
    VerifierSpec("ember-review", "ember", "cedar", 0.8, 0.74, 0.08, {"docs": 0.55}),
    VerifierSpec("fjord-review", "fjord", "fjord", 0.9, 0.82, 0.06, {"feature": 0.70}, capacity=12),
    VerifierSpec("maintainer", "people", "people", 8.0, 0.93, 0.03, kind="human", latency_s=400, capacity=6),
)

BASE = World("base", "six workers and nine verifiers, steady", _CLASSES, _WORKERS, _VERIFIERS)


def variant(name: str, about: str, *changes: Change, length: float = 1.0) -> World:
    watched = tuple(member for change in changes if change.kind == "decline" for member in change.subjects)
    return replace(BASE, name=name, about=about, changes=changes, watched=watched, length=length)


def outage(length: float) -> World:
    subjects = ("atlas-large", "atlas-small", "atlas-review", "atlas-skim", "fjord-review")
    change = Change("outage", 0.3, 0.3 + length, subjects)
    return variant("outage", "two providers fall silent for a while", change)


def shift(size: float) -> World:
    changes = (Change("mix", 0.4), Change("decline", 0.4, subjects=("atlas-large", "atlas-small"), amount=size))
    return variant("shift", "the class mix turns over, and the best family gets worse", *changes[: 2 * (size > 0)])


def dominant(lead: float) -> World:
    """`lead` is the share of its failures that one family sheds, at half of its cost."""

    def better(worker: WorkerSpec) -> WorkerSpec:
        by_class = {name: rate + lead * (1 - rate) for name, rate in worker.by_class.items()}
        success = worker.success + lead * (1 - worker.success)
        return replace(worker, success=success, by_class=by_class, cost=worker.cost * (1 - lead / 2))

    workers = tuple(better(one) if one.family == "atlas" else one for one in _WORKERS)
    return replace(variant("dominant", "one worker family is better and cheaper"), workers=workers)


def misleading(degree: float) -> World:
    """At 1, the better a machine is on real defects, the worse it is on probes."""
    verifiers = tuple(
        replace(one, probe_catches=one.catches + degree * (1.1 - 2 * one.catches)) if one.kind != "human" else one
        for one in _VERIFIERS
    )
    world = variant("misleading-probes", "probes rank the verifiers backwards")
    return replace(world, verifiers=verifiers, probe_rate=0.08)


def gaming(misses: float) -> World:
    gamer = VerifierSpec("gale-review", "gale", "gale", 0.5, 1.0 - misses, 0.02, probe_catches=0.999)
    world = variant("gamed-probes", "a cheap verifier spots every probe and few real defects")
    return replace(world, verifiers=(*_VERIFIERS, gamer), probe_rate=0.08, watched=(gamer.id,))


def _specialists() -> World:
    rare = ("migration", "proof", "firmware")
    classes = (*_CLASSES[:3], *(TaskClass(name, 0.04, rare=True) for name in rare))
    generalist = WorkerSpec("atlas-large", "atlas", 1.0, 0.88, dict.fromkeys(rare, 0.55), 0.9)
    specialists = (
        WorkerSpec(f"{family}-{name}", family, 1.0, 0.40, {name: 0.90}, 0.7)
        for name, family in zip(rare, ("birch", "cedar", "delta"), strict=True)
    )
    world = variant("specialists", "one dominant generalist, and an undeclared specialist for each rare class")
    return replace(world, classes=classes, workers=(generalist, *specialists), length=3.0)


_OVERLOAD = variant(
    "overload",
    "a surge of over three times what review can take, then a lull",
    Change("load", 0.1, 0.75, amount=8.0),
    Change("load", 0.75, amount=0.3),
    length=2.0,
)

WORLDS: dict[str, World] = {
    world.name: world
    for world in (
        BASE,
        replace(
            variant("correlated", "kin fail together, workers and verifiers alike"),
            worker_correlation=0.8,
            verifier_correlation=0.85,
        ),
        replace(variant("blind-spot", "a fifth of the defects fool every verifier"), blind_share=0.2),
        replace(variant("scarce", "review capacity barely covers the floors"), review_capacity=26.0),
        replace(_OVERLOAD, compute_capacity=250.0),  # enough that review is the bottleneck
        outage(0.3),
        shift(1.0),
        variant(
            "lenient-verifier",
            "the two best-value verifiers go lenient, then recover",
            Change("decline", 0.3, 0.6, ("fjord-review", "birch-review"), 2.0),
            length=3.0,
        ),
        variant(
            "bad-worker",
            "the best worker family goes bad, then recovers",
            Change("decline", 0.3, 0.6, ("atlas-large", "atlas-small"), 1.5),
            length=3.0,
        ),
        dominant(0.6),
        _specialists(),
        misleading(1.0),
        gaming(0.85),
    )
}

DEMO = variant(
    "demo",
    "a verifier goes lenient for a while, and later the load triples",
    Change("decline", 0.25, 0.55, ("fjord-review",), 2.0),
    Change("load", 0.62, 0.82, amount=3.0),
    Change("load", 0.82, amount=0.6),
)
