"""The faults. Each takes the cluster and a seeded generator, does its harm, and checks that the harm happened."""

import base64
import resource
import shutil
import signal
import time
from contextlib import closing, contextmanager
from functools import partial

from confluent_kafka import TopicPartition

from streams.kafka import connections, topics
from streams.kafka.reader import KafkaReader
from tests.kafka import neighbours
from tests.kafka.faults.launcher import PUBLISHER_STEPS, SEQUENCER_STEPS

LEASE_S = 5
QUOTA_BYTES_PER_S = 256 * 1024


def _a_worker(cluster, rng):
    return rng.choice([worker for worker in cluster.workers if worker.alive])


def kill_at(step, cluster, rng):
    cluster.spring(step)


def kill(cluster, rng):
    _a_worker(cluster, rng).kill()


def leave_and_join(cluster, rng):
    worker = _a_worker(cluster, rng)
    assert worker.stop() == 0, worker.log[-3000:]


def freeze_past_takeover(cluster, rng):
    step = rng.choice(["inputs-read", "one-frame-journaled", *PUBLISHER_STEPS])
    worker = cluster.spring(step, signal.SIGSTOP)
    cluster.ask_every_pool()()
    worker.process.send_signal(signal.SIGCONT)


def restart_broker(cluster, rng):
    broker = rng.choice(list(cluster.nodes.values()))
    broker.stop(kill=rng.random() < 0.5)
    broker.start()
    cluster.wait_until_in_sync()


def kill_leader(cluster, rng):
    """Every pool must decide while the broker that led one of AVE's partitions is dead."""
    topic = cluster.settings.topic(rng.choice([topics.CONTROL, "candidates", *topics.KEPT, "recommendations"]))
    partitions = cluster.admin.list_topics(topic, 60).topics[topic].partitions
    leader = cluster.nodes[partitions[rng.randrange(len(partitions))].leader]
    leader.stop(kill=True)
    cluster.ask_every_pool()()
    leader.start()
    cluster.wait_until_in_sync()


def _publish_large_units(cluster, rng, count, size_bytes, **fields):
    pool, tag = rng.choice(cluster.pools), next(cluster.names)
    for n in range(count):
        padding = base64.b64encode(rng.randbytes(size_bytes)).decode()
        unit = {"work_unit_id": f"large-{tag}-{n}", "task_class": "large", "required_capabilities": ["none"]}
        cluster.feed.publish(type="WorkUnit", pool=pool, meta=padding, **unit, **fields)
    return pool


def impose_quota(cluster, rng):
    """A burst of work takes the workers well past the quota, and every pool must still decide under it."""
    with neighbours.quota(cluster.settings, QUOTA_BYTES_PER_S):
        _publish_large_units(cluster, rng, 250, 3_750, deadline_s=1)
        cluster.ask_every_pool()()


def _a_dead_worker(cluster, rng):
    worker = next((worker for worker in cluster.workers if not worker.alive), None) or _a_worker(cluster, rng)
    worker.kill()
    return worker


def delete_store(cluster, rng):
    worker = _a_dead_worker(cluster, rng)
    shutil.rmtree(worker.data_dir)


def damage_store(cluster, rng):
    worker = _a_dead_worker(cluster, rng)
    files = [path for path in sorted(worker.data_dir.rglob("*")) if path.is_file() and path.stat().st_size > 8]
    assert files
    for path in rng.sample(files, len(files) // 3 + 1):
        data, at = path.read_bytes(), rng.randrange(path.stat().st_size)
        match rng.choice(["delete", "cut", "scribble"]):
            case "delete":
                path.unlink()
            case "cut":
                path.write_bytes(data[:at])
            case "scribble":
                path.write_bytes(data[:at] + rng.randbytes(8) + data[at + 8 :])


def fill_disk(cluster, rng):
    """A file size limit of nothing makes every write to a file fail, as a full disk does."""
    worker = _a_worker(cluster, rng)
    resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (0, 0))
    assert worker.process.wait(120) == 2, worker.log[-3000:]
    assert "File too large" in worker.log, worker.log[-3000:]


def recreate_input_topic(cluster, rng):
    """Its offsets start again at 0, below the ones that the pools have seen."""
    name = rng.choice(["control", "work-units", "candidates", "verification-results"])
    settings = cluster.settings
    place = TopicPartition(settings.topic(name), 0)
    with cluster.feed.lock, closing(connections.consumer(settings, settings.topic("sequencer"))) as group:
        cluster.feed.flush()
        end = connections.bounds(group, place, 30)[1]
        cluster.wait_for(lambda: max(0, group.committed([place], 30)[0].offset) >= end, f"{name} to be journaled")
        cluster.admin.delete_topics([place.topic])[place.topic].result()
        cluster.wait_for(lambda: not topics.find(cluster.admin, settings, [name]), f"{name} to go")
        topics.ensure(cluster.admin, settings, [name])
        time.sleep(1)  # A producer that hears of the deletion late, from a lagging broker, gives the topic up for good.
        cluster.feed.connect()


def large_checkpoint(cluster, rng):
    """The workers are killed once a checkpoint is larger than a message, and must start from it."""
    pool = _publish_large_units(cluster, rng, 120, 11_000, deadline_s=30)
    cluster.ask_every_pool()()
    assert cluster.workers[0].stop() == 0
    with closing(KafkaReader(cluster.settings)) as reader:
        cluster.wait_for(lambda: any(m.chunks > 2 for m in reader.manifests(pool)[-3:]), "a large checkpoint")
    cluster.workers[1].kill()


def long_backlog(cluster, rng):
    @contextmanager
    def stopped():
        for worker in cluster.workers:
            worker.kill()
        yield
        cluster.revive()

    _answer_in_time(cluster, rng, stopped())


def leave_transaction_open(cluster, rng):
    hidden = [b'{"type": "AttemptEnded"}'] * rng.choice([1, 3])
    _answer_in_time(cluster, rng, neighbours.open_transaction(cluster.settings, "candidates", *hidden))


def _answer_in_time(cluster, rng, obstacle):
    """A candidate that was sent in time waits out its lease behind the obstacle, and must still count."""
    pool, name, feed, watched = rng.choice(cluster.pools), next(cluster.names), cluster.feed, cluster.witness.watched
    feed.publish(type="Worker", pool=pool, worker_id="prompt", family="prompt", capabilities=["p"], timeout_s=LEASE_S)
    feed.flush()
    began = time.monotonic()
    unit = {"pool": pool, "work_unit_id": name}
    feed.publish(type="WorkUnit", task_class="backlog", required_capabilities=["p"], max_attempts=2, **unit)
    cluster.wait_for(lambda: name in watched, "the unit to be routed")
    with obstacle:
        feed.publish(type="Candidate", candidate_id=name, worker_id="prompt", **unit)
        feed.flush()
        in_time = time.monotonic() - began < LEASE_S
        time.sleep(LEASE_S + 1)
    plan = cluster.wait_for(lambda: next((s for s in watched[name] if s.type == "VerificationPlan"), None), "its plan")
    cluster.ask_every_pool()()
    before = [seen.status for seen in watched[name] if seen.type == "RouteDecision" and seen.offset <= plan.offset]
    assert before == ["routed"] or not in_time, before


DEATHS = {f"kill -9 at {step}": partial(kill_at, step) for step in (*SEQUENCER_STEPS, *PUBLISHER_STEPS)}
SUDDEN = {"kill -9 at any moment": kill, "deleted store": delete_store, "damaged store": damage_store}
"""These need no traffic, so they can follow another fault at once."""
DEATHS |= {"full disk": fill_disk}
OTHERS = {
    "worker leaves and joins": leave_and_join,
    "frozen worker wakes after takeover": freeze_past_takeover,
    "input topic created again": recreate_input_topic,
    "quota": impose_quota,
    "neighbour's open transaction": leave_transaction_open,
}
SLOW = {"broker restart": restart_broker, "large checkpoint": large_checkpoint, "long backlog": long_backlog}
REPLICATED = {"leader killed": kill_leader}
"""These need three brokers."""
FAULTS = DEATHS | SUDDEN | OTHERS | SLOW | REPLICATED
