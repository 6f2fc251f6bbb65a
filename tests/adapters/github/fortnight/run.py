"""Plays days of pull requests against real `ave` processes, with unreliable deliveries, a failing API and kills."""

import asyncio
import json
import random
import re
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field

import aiohttp

from streams.embedded import RocksReader
from streams.kafka.reader import KafkaReader
from tests import journals
from tests.adapters.github import rig
from tests.adapters.github.fortnight.referee import Journal, faults_in
from tests.adapters.github.fortnight.team import REPOSITORIES, Team, team_fleet
from tests.adapters.github.standin.api import StandIn
from tests.adapters.github.standin.world import World

_STALL_S = 600
_SWEEP_HOURS = 3
_WRITES = ("create_check", "update_check", "dispatch", "request_review")


@dataclass
class Plan:
    hours: int
    per_day: int = 300
    kills: int = 0
    limits: int = 0
    seed: int = 1
    kafka: object = None
    """The settings of a cluster, on which two workers then run."""


@dataclass
class Outcome:
    faults: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    answers_s: list = field(default_factory=list)
    busiest_hour: int = 0
    """Requests that count against the hourly limit."""


class Node:
    def __init__(self, folder, name, words):
        self._folder, self._log = folder, folder / f"{name}.log"
        self._words = [*words, "--data-dir", folder / name, "--port", 0, "--fleet", folder / "fleet.json"]
        self.process = self.url = None

    async def start(self):
        start = self._log.stat().st_size if self._log.exists() else 0
        with self._log.open("ab") as log:
            command, environment = journals.command(*self._words), rig.environment(self._folder)
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        while not (found := re.search(rb"API at (http://\S+)\n", self._log.read_bytes()[start:])):
            assert self.process.poll() is None, self._log.read_text()
            await asyncio.sleep(0.05)
        self.url = found[1].decode()

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    @property
    def log(self):
        return self._log.read_text()


class Run:
    def __init__(self, plan, folder, api, session, say):
        self.plan, self.folder, self.api, self.session, self.say = plan, folder, api, session, say
        self.rng = random.Random(plan.seed)
        self.team = Team(api.world, random.Random(plan.seed + 1))
        self.outcome = Outcome()
        self.flags = ["--brokers", plan.kafka.brokers, "--prefix", plan.kafka.prefix] if plan.kafka else []
        names = ["worker-1", "worker-2"] if plan.kafka else ["data"]
        self.nodes = [Node(folder, name, ["worker", *self.flags] if plan.kafka else ["serve"]) for name in names]
        self.leader = self.nodes[0]
        self.late, self.posts = [], []
        self.began_s = api.world.now_s
        self._kill_in = None
        api.before, api.after = self._count_down, self._after_request

    def _after_request(self, endpoint):
        if endpoint in ("create_check", "update_check"):
            run = self.api.last_written
            offset = int(run["external_id"].strip("[]").partition(":")[2])
            self.posts.append((run["head_sha"], offset, run["conclusion"]))
        self._count_down(endpoint)

    def _count_down(self, endpoint):
        """Most kills fall just before or just after a write, where they can do the most harm."""
        if self._kill_in is not None and (endpoint in _WRITES or self.rng.random() < 0.1):
            self._kill_in -= 1
            if self._kill_in <= 0:
                self._kill_in = None
                self.leader.kill()
                self.outcome.counts["kills"] += 1

    async def play(self):
        plan, rng = self.plan, self.rng
        kill_hours, limit_hours = (rng.sample(range(plan.hours), count) for count in (plan.kills, plan.limits))
        await self._settle()
        hour, is_busy = 0, True
        while is_busy or hour < plan.hours:
            self.api.world.now_s = max(self.api.world.now_s, self.began_s + hour * 3600)
            opened = (hour + 1) * plan.per_day // 24 - hour * plan.per_day // 24 if hour < plan.hours else 0
            is_busy, charged = self.team.hour(opened), self.api.counts["charged"]
            if hour in kill_hours:
                self._kill_in = rng.randint(1, plan.per_day // 12)
            if hour in limit_hours:
                self.api.limit(("primary", "secondary")[limit_hours.index(hour) % 2])
                self.api.tokens.clear()
            if rng.random() < 0.1 or hour == 1:
                self.api.failing = rng.randint(2, 8)
                self.api.lose_answer.add(rng.choice(_WRITES))
            await self._deliver()
            await self._settle(sweep=hour % _SWEEP_HOURS == 0)
            self.outcome.busiest_hour = max(self.outcome.busiest_hour, self.api.counts["charged"] - charged)
            if (hour := hour + 1) % 24 == 0:
                self.say(
                    f"day {hour // 24}: {self.api.counts['requests']} requests, {self.outcome.counts['kills']} kills"
                )
        self._kill_in = None
        await self._deliver(hold_back=False)
        await self._settle(sweep=True)

    async def _deliver(self, hold_back=True):
        due, self.late, counts = self.late, [], self.outcome.counts
        for delivery in self.api.world.outbox:
            fate = self.rng.choices(("dropped", "doubled", "late", "on time"), (5, 5, 10 * hold_back, 80))[0]
            counts[f"deliveries {fate}"] += 1
            (self.late if fate == "late" else due).extend([delivery] * {"dropped": 0, "doubled": 2}.get(fate, 1))
        self.api.world.outbox.clear()
        self.rng.shuffle(due)

        async def send_all():
            while due:
                event, data = due.pop()
                await self._post(self.rng.choice(self.nodes), event, rig.payload(event, data))

        await asyncio.gather(*(send_all() for _ in range(8)))

    async def _post(self, node, event, body):
        began = time.perf_counter()
        try:
            async with self.session.post(f"{node.url}v1/github", data=body, headers=rig.signed(event, body)) as answer:
                assert answer.status == 202, await answer.text()
        except aiohttp.ClientError:
            self.outcome.counts["deliveries to a dead server"] += 1
        else:
            self.outcome.answers_s.append(time.perf_counter() - began)

    async def _settle(self, sweep=False):
        """Restarts whatever was killed, and waits until the leader has read the whole journal and has nothing to do."""
        async with asyncio.timeout(_STALL_S):
            status = await self._until(lambda status: True)
            if sweep:
                await self._post(self.leader, "ping", b"{}")
                await self._until(lambda now: now["offset"] > status["offset"])
            while True:
                status = await self._until(lambda status: not status["waiting"])
                with suppress(aiohttp.ClientError):
                    page = await rig.get(self.session, f"{self.leader.url}v1/outputs", pool="web", **{"from": "end"})
                    pools = await rig.get(self.session, f"{self.leader.url}v1/pools")
                    if page["next"] == status["offset"] and not any(pools["lag"].values()):
                        return

    async def _until(self, holds):
        while True:
            for node in self.nodes:
                if node.process is None or node.process.poll() is not None:
                    assert node.process is None or node.process.returncode == -9, node.log
                    await node.start()
                with suppress(aiohttp.ClientError):
                    if (status := await rig.get(self.session, f"{node.url}v1/github"))["leading"]:
                        self.leader = node
                        if holds(status):
                            return status
            await asyncio.sleep(0.03)

    def judge(self):
        outcome, data_dir = self.outcome, self.folder / "data"
        with closing(KafkaReader(self.plan.kafka) if self.plan.kafka else RocksReader(data_dir)) as reader:
            journal = Journal(reader, "web")
        outcome.faults += faults_in(self.team, self.api, journal, self.posts)
        outcome.faults += [f"a traceback in {node.log[-3000:]}" for node in self.nodes if "Traceback" in node.log]
        replayed = journals.cli("replay", "--from-offset", 0, "--quiet", *(self.flags or ["--data-dir", data_dir]))
        if replayed.code != 0:
            outcome.faults.append(f"the replay differs: {replayed.err}")
        repos = self.api.world.repos.values()
        outcome.counts += self.api.counts + Counter({name: n for name, n in self.team.counts.items() if name})
        outcome.counts += Counter(
            f"heads {repo.shown(pull['head']['sha'])}" for repo in repos for pull in repo.pulls.values()
        )
        outcome.counts += Counter(name for name, _ in self.api.writes)
        outcome.counts["pull requests"] = sum(len(repo.pulls) for repo in repos)
        outcome.counts["journal inputs"] = journal.inputs
        return outcome


async def play(plan, folder, say=lambda line: None):
    """GitHub's clock is simulated. AVE keeps the wall clock, so none of its timeouts falls due."""
    world = World(*REPOSITORIES, start_s=time.time() - (plan.hours + 48) * 3600)
    async with StandIn(world, page_size=5).running() as api, aiohttp.ClientSession() as session:
        (folder / "fleet.json").write_text(json.dumps(team_fleet(api.url)))
        run = Run(plan, folder, api, session, say)
        try:
            await run.play()
        finally:
            for node in run.nodes:
                node.kill()
        return run.judge()
