"""How often the 95% intervals of the what-if estimates and of the escape rate hold the simulator's truth.

    python -m benchmarks.coverage [--runs 1000] [--jobs 2]

Each run is a closed loop of the real engine, with another policy looking on. The simulator knows what every worker
would have made and what every verifier would have said, so it can work out each one-step value exactly.
"""

import argparse
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from statistics import fmean, median

from ave_core import Pool
from ave_core.events.control import PolicyUpdate
from ave_core.events.parsing import parse_event
from ave_core.history import MemoryHistory
from ave_core.model.gate.escape_rate import Sample
from ave_core.records import RISK_BANDS, risk_band
from ave_core.shadow import Alternative, Routing, Shadow
from ave_sim.worlds.catalog import BASE
from ave_sim.worlds.fleet import Fleet
from replay.whatif.facts import Facts
from replay.whatif.study import Study

GOAL = 0.93
WORLD = replace(BASE, probe_rate=0.0, audit_rate=0.5)
WORKERS = {one.id: one for one in WORLD.workers}
VERIFIERS = {one.id: one for one in WORLD.verifiers}

# The logged preset and the policy to try. Seeds take them in turn.
PAIRS = (
    (
        "default",
        Alternative(PolicyUpdate(escape_cost=6, mechanisms={"niche_bonus": False, "verifier_diversity": False})),
    ),
    ("default", Alternative(PolicyUpdate(escape_cost=1.5), frozenset({"birch-small", "ember-review"}))),
    ("ave-core", Alternative(PolicyUpdate(preset="default"))),
    ("ave-core", Alternative(PolicyUpdate(preset="full-ave", mechanisms={"cost_routing": False}))),
    ("default", Alternative(PolicyUpdate(preset="ave-core"))),
)


class Run(MemoryHistory):
    """One seed's fleet and pool. It is the pool's history too, as the journal is, and so hears what was settled."""

    def __init__(self, seed, units):
        super().__init__()
        preset, alternative = PAIRS[seed % len(PAIRS)]
        self.fleet = Fleet(WORLD, seed, units, {"preset": preset})
        self.pool = Pool("default", seed, self)
        self.study = Study(Facts())
        self.values = defaultdict(list)
        """By outcome and decision: the true value under the logged policy, and its two ends under the other."""
        self.products = {}
        self.accepted = defaultdict(list)
        """Whether each accepted candidate was defective, for the pool and by risk band."""
        self.looks = defaultdict(list)
        Shadow([alternative], self.hear).attach(self.pool)

    def put(self, key, value, now_s, expires_s):
        super().put(key, value, now_s, expires_s)
        self.study.facts.written(key, value)

    def play(self):
        while batch := self.fleet.next_batch():
            for event in batch:
                event.pop("max_parallel", None)  # a rival's speed would decide an attempt's fate, and is not kept
                outputs = self.pool.step([parse_event(event)])
                self.fleet.observe(outputs)
                for output in outputs:
                    if output.type == "Recommendation":
                        self.advised(output)
                if event["type"] == "Outcome":
                    self.look()

    def hear(self, _, decision):
        nature, draw = self.fleet.nature, decision.draw
        if isinstance(decision, Routing):
            job = self.fleet.seen.jobs[int(decision.work_unit_id.removeprefix("wu-")) - 1]
            made = {name: nature.produce(job, worker, decision.attempt) for name, worker in WORKERS.items()}
            product = self.products[made[draw.chosen].id] = made[draw.chosen]
            if draw.other:
                self.expect("good", draw, lambda name: made[name].good and not nature.glitches(product.id))
        elif draw is not None and self.study.rulings.get(decision.candidate_id) is None:
            product = self.products[decision.candidate_id]
            rejects = {
                name: nature.rejects(product, VERIFIERS[name]) and not nature.glitches(f"{product.id} {name}")
                for name in draw.logged | draw.other
            }
            self.expect("rejects", draw, rejects.get)
            self.expect("catches a defect", draw, lambda name: rejects[name] and not product.good)
            self.expect("rejects good work", draw, lambda name: rejects[name] and product.good)
        self.study.add(decision)

    def expect(self, outcome, draw, happens):
        logged, other = (sum(p * happens(name) for name, p in side.items()) for side in (draw.logged, draw.other))
        self.values[outcome].append((logged, other, other))

    def advised(self, advice):
        self.study.facts.audit_chances[advice.candidate_id] = advice.audit_propensity
        if advice.action == "escalate" or not advice.audit_propensity:
            return
        product, ruling = self.products[advice.candidate_id], self.study.rulings.get(advice.candidate_id)
        other = advice.action if ruling is None else ruling.action
        for outcome, action, good in (("a defect escapes", "accept", False), ("good work is rejected", "reject", True)):
            made = advice.action == action, other == action, other in (action, "ask", "escalate")
            self.values[outcome].append([each and product.good == good for each in made])
        if advice.action == "accept":
            for scope in ("pool", RISK_BANDS[risk_band(product.job.risk)]):
                self.accepted[scope].append(not product.good)

    def look(self):
        """Sets the escape intervals against the share of defects among all that has been accepted so far."""
        samples = self.pool.context.state.evidence.audits.samples
        for scope, sample in (("pool", sum(samples, Sample())), *zip(RISK_BANDS, samples, strict=True)):
            if found := sample.estimate():
                self.looks[scope].append(scored((found.low, found.high), fmean(self.accepted[scope])))


def scored(interval, *truths):
    low, high = interval
    return all(low - 1e-9 <= truth <= high + 1e-9 for truth in truths), high - low


def one_run(seed, units):
    """By label: whether the interval covered, and its width; or None where the log could not answer."""
    started_s, run, scores = time.process_time(), Run(seed, units), {}
    run.play()
    run.look()
    for part in run.study.report().values():
        for one in part["estimates"]:
            if (outcome := one["outcome"]) not in run.values:
                continue
            logged, *ends = map(fmean, zip(*run.values[outcome], strict=True))
            truths = {"self_normalised": ends, "doubly_robust": ends, "change": [end - logged for end in ends]}
            for column, truth in truths.items():
                scores[outcome, column] = one[column] and scored(one[column]["interval"], *truth)
    for scope in ("pool", *RISK_BANDS):
        looks = run.looks[scope]
        scores[f"escape rate, {scope}", "at the end"] = looks[-1] if looks else None
    return scores, time.process_time() - started_s


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--units", type=int, default=110)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    results, cpu_s = defaultdict(list), 0.0
    seeds = range(args.first_seed, args.first_seed + args.runs)
    with ProcessPoolExecutor(args.jobs) as workers:
        for done, (scores, took_s) in enumerate(workers.map(one_run, seeds, [args.units] * args.runs), 1):
            cpu_s += took_s
            for label, score in scores.items():
                results[label] += [score] if score else []
            if done % 50 == 0:
                print(f"{done} runs", file=sys.stderr)
    print(f"{args.runs} runs of {args.units} work units, {cpu_s:.0f} s of CPU\n")
    print("| Outcome | Interval | Runs answered | Covered | Median width |\n|---|---|---|---|---|")
    worst = 1.0
    for (outcome, column), scores in results.items():
        if scores:
            covered, width = fmean(c for c, _ in scores), median(w for _, w in scores)
            worst = min(worst, covered)
            print(f"| {outcome} | {column} | {len(scores)} | {covered:.1%} | {width:.3f} |")
        else:
            print(f"| {outcome} | {column} | 0 | | |")
    return int(worst < GOAL)


if __name__ == "__main__":
    sys.exit(main())
