import random

import pytest

from ave_adapters.fleet.changes import changes_for
from ave_adapters.fleet.file import fleet_of
from ave_core import Engine
from ave_core.events.parsing import raw_bytes


def apply(engine, document, **options):
    changes = changes_for(fleet_of(document, "fleet"), engine.pool().context.state, **options)
    for event in changes.events:
        assert engine.handle(raw_bytes(event))[0].kind != "note"
    return changes


def test_only_the_changed_fields_are_published():
    engine = Engine()
    apply(engine, {"workers": {"a": {"family": "f", "cost": 2, "capacity": 3}, "b": {"family": "f"}}})
    changes = apply(engine, {"workers": {"a": {"family": "f", "cost": 2}, "b": {"family": "f"}}})
    assert changes.lines == ["change worker 'a': capacity 3 -> unlimited"]
    assert changes.events[0].model_fields_set == {"pool", "worker_id", "capacity"}


def test_a_removed_member_is_retired_last_and_returns_as_the_same_version():
    engine, first = Engine(), {"workers": {"old": {"family": "f"}}}
    apply(engine, first)
    assert apply(engine, {"workers": {"new": {"family": "f"}}}).lines == ["add worker 'new'", "retire worker 'old'"]
    assert apply(engine, first, keep_others=True).lines == ["change worker 'old': available False -> True"]
    assert engine.pool().report()["workers"]["old"]["epoch"] == 0


def test_a_section_that_the_file_lacks_is_left_alone():
    engine, members = Engine(), {"workers": {"a": {"family": "f"}}, "verifiers": {"v": {"family": "g"}}}
    apply(engine, members)
    assert apply(engine, {"policy": {"escape_cost": 9}, "workers": None}).lines[1:] == []
    assert apply(engine, members).lines == []
    assert apply(engine, {"verifiers": {}}).lines == ["retire verifier 'v'"]


def test_a_field_that_cannot_be_unset_stays_with_a_warning():
    engine = Engine()
    apply(engine, {"workers": {"a": {"family": "f", "operator": "acme"}}})
    changes = apply(engine, {"workers": {"a": {"family": "f"}}})
    assert not changes.events
    assert "keeps its operator 'acme'" in changes.warnings[0]


def random_fleet(rng):
    def some(**options):
        return {name: rng.choice(values) for name, values in options.items() if rng.random() < 0.5}

    def members(**options):
        common = {"capacity": [0, 2, "unlimited"], "cost": [0, 3], "available": [True, False], "timeout_s": [60]}
        return {name: {"family": rng.choice("fg")} | some(**common, **options) for name in some(a=[0], b=[0], c=[0])}

    return {
        "policy": some(
            preset=["default", "ave-core"],
            mechanisms=[{"floors": False}, {"archive": True}],
            review_capacity=[5, "unlimited"],
            separate_operators=[True, False],
            audit_rate=[0, 0.5],
        ),
        "workers": members(skills=[{}, {"code": 0.2}], capabilities=[[], ["gpu"]], max_risk=["low", 1]),
        "verifiers": members(kind=["human", "test"], validators=[["unit"]], automatic=[True], max_runs=[3]),
    }


def settings(engine):
    state = engine.pool().context.state
    found = {"policy": state.policy}
    for name, one in state.workers.items():
        if one.available:
            found["worker", name] = one.skills, one.capabilities, one.max_risk, one.timeout_s or 3600, *basics(one)
    for name, one in state.verifiers.items():
        if one.available:
            found["verifier", name] = (
                one.kind,
                one.validators,
                one.automatic,
                one.max_runs,
                one.patience_s(),
                *basics(one),
            )
    return found


def basics(member):
    return member.family, member.capacity, member.cost


@pytest.mark.parametrize("seed", range(5))
def test_whatever_came_before_the_pool_becomes_the_file_and_a_second_apply_is_silent(seed):
    rng, engine = random.Random(seed), Engine()
    for _ in range(30):
        document, fresh = random_fleet(rng), Engine()
        apply(engine, document)
        for event in fleet_of(document, "fleet").events():
            fresh.handle(event)
        assert settings(engine) == settings(fresh)
        assert not apply(engine, document).events
