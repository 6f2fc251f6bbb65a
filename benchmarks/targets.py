"""Whether an escape target holds when people and verifiers fall short, and how good the escape rate's interval is.

    python -m benchmarks.targets [holding] [width] [coverage] [--seeds 10] [--runs 1000]

Every run is the real engine with the simulated team of `benchmarks.team`. It exits 1 if a goal is missed.
"""

import argparse
import math
import random
import sys
from dataclasses import dataclass, field, replace
from statistics import fmean

from ave_core.model.gate.escape_rate import Sample
from benchmarks.graded import with_interval
from benchmarks.team import Conditions, Team, error_rate, share_alone

COVERAGE_GOAL = 0.93
FALSE_REJECT_TARGET = 0.1


@dataclass(frozen=True)
class Scenario:
    start: dict = field(default_factory=dict)
    halfway: dict = field(default_factory=dict)
    target: float = 0.02
    requests: int = 3000
    history: int = 0


SCENARIOS = {
    "steady": Scenario(),
    "a gate audit of 1,000 first": Scenario(history=1000),
    "people answer half": Scenario({"escalations_answered": 0.5, "audits_answered": 0.5}),
    "people answer three days late": Scenario({"answer_days": 3.0}),
    "people are wrong one time in twenty": Scenario({"people_wrong": 0.05}),
    "the same, with a target of 10%": Scenario({"people_wrong": 0.05}, target=0.1),
    "ten pull requests a day, for half a year": Scenario({"per_day": 10.0, "answer_days": 0.5}, requests=1800),
    "no verifier can see a fifth of the defects": Scenario({"invisible": 0.2}, target=0.03),
    "the best reviewer goes lenient": Scenario(halfway={"sharpness": {"review": 0.3, "skim": 1.8}}),
    "the best agent gets worse": Scenario(halfway={"defect_rates": {"ada": 0.4, "bo": 0.12, "cy": 0.2}}),
    "audits stop being answered": Scenario(halfway={"audits_answered": 0.0}),
}


def play(scenario, seed):
    targets = {"escape_target": scenario.target, "false_reject_target": FALSE_REJECT_TARGET}
    team = Team(seed, Conditions(**scenario.start), **targets)
    if scenario.history:
        team.send(team.gate_audit(scenario.history))
    requests = team.play(scenario.requests // 2)
    team.conditions = replace(team.conditions, **scenario.halfway)
    requests += team.play(scenario.requests // 2)
    return team, requests


def holding(args):
    print("| Conditions | Target | Decided alone | Escapes | Runs over | Changes noticed | Usual last status |")
    print("|---|---|---|---|---|---|---|")
    held = True
    for name, scenario in SCENARIOS.items():
        alone, rates, changes, statuses = [], [], [], []
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            team, requests = play(scenario, seed)
            gate = team.report()["gate"]
            alone.append(share_alone(requests))
            rates.append(error_rate(requests))
            changes.append(len(gate["changes"]))
            statuses.append(gate["targets"][0]["status"])
        over = sum(rate > scenario.target for rate in rates)
        held &= fmean(rates) <= scenario.target
        cells = f"{scenario.target:.0%} | {with_interval(alone)} | {fmean(rates):.1%} | {over} of {args.seeds}"
        print(f"| {name} | {cells} | {fmean(changes):.1f} | `{max(statuses, key=statuses.count)}` |", flush=True)
    return held


def audited(accepts, chances, rng, predictions):
    sample = Sample()
    for one, chance in zip(accepts, chances, strict=True):
        predicted = one.advice.p_defect * predictions
        sample.add(predicted)
        if rng.random() < chance:
            sample.answer(chance, predicted, not one.good)
    return sample.estimate()


def best_narrowing(predictions, audits):
    """What no unbiased estimate from so many audits could beat, if the predictions were exactly right."""
    count, rate = len(predictions), fmean(predictions)
    variances = [p * (1.0 - p) for p in predictions]
    least = sum(map(math.sqrt, variances)) ** 2 / audits - sum(variances)
    return 1.0 - math.sqrt(least / (count * rate * (1.0 - rate) * (count / audits - 1.0)))


def width(args):
    """Draws each run's audits afresh many times: with AVE's probabilities, and with their mean for every accept."""
    print("| Target | Audits a run | AVE's width | Uniform, no predictions | Narrower by | At best | Covered |")
    print("|---|---|---|---|---|---|---|")
    worst = 1.0
    for target in (0.02, 0.05, 0.1):
        ours, plain, covered, audits, best = [], [], [], [], []
        for seed in range(args.first_seed, args.first_seed + max(args.seeds // 3, 1)):
            _, requests = play(Scenario(target=target, requests=6000), seed)
            accepts, rng = [one for one in requests if one.decided_alone("accept")], random.Random(seed)
            chances = [one.advice.audit_propensity for one in accepts]
            audits.append(sum(chances))
            best.append(best_narrowing([one.advice.p_defect for one in accepts], sum(chances)))
            for _ in range(50):
                found = audited(accepts, chances, rng, predictions=True)
                uniform = audited(accepts, [fmean(chances)] * len(chances), rng, predictions=False)
                ours.append(found.high - found.low)
                plain.append(uniform.high - uniform.low)
                covered.append(found.low <= error_rate(requests) <= found.high)
        narrower = 1.0 - fmean(ours) / fmean(plain)
        worst = min(worst, fmean(covered))
        cells = f"{fmean(audits):.0f} | {fmean(ours):.2%} | {fmean(plain):.2%} | {narrower:.0%} | {fmean(best):.0%}"
        print(f"| {target:.0%} | {cells} | {fmean(covered):.1%} |", flush=True)
    return worst >= COVERAGE_GOAL


def coverage(args):
    """In each run, the audit rate and the defect rate both jump, either way, at a random point."""
    covered = []
    for seed in range(args.first_seed, args.first_seed + args.runs):
        rng, requests = random.Random(f"coverage {seed}"), []
        team = Team(seed, Conditions(sharpness={}, answer_days=0.001), escape_cost=0.1)
        phases = zip(rng.sample((0.5, 0.04), 2), rng.sample((0.02, 0.25), 2), strict=True)
        for audit_rate, defect_rate in phases:
            team.send({"type": "PolicyUpdate", "audit_rate": audit_rate})
            team.conditions.defect_rates = dict.fromkeys(team.conditions.defect_rates, defect_rate)
            requests += team.play(rng.randrange(40, 120) if audit_rate > 0.1 else rng.randrange(200, 600))
        team.wait(1.0)
        low, high = team.report()["audits"]["overall"]["interval"]
        covered.append(low <= error_rate(requests) <= high)
    print(f"The 95% interval held the true escape rate in {fmean(covered):.1%} of {args.runs} runs.")
    return fmean(covered) >= COVERAGE_GOAL


def main():
    parts = {"holding": holding, "width": width, "coverage": coverage}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=1000, help="for coverage")
    args = parser.parse_args()
    if unknown := set(args.parts) - parts.keys():
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    met = [parts[name](args) for name in args.parts or parts]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
