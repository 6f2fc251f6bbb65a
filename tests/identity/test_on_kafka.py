"""The same roles on Kafka, under the broker's authorizer, with the permissions in docs/access.md and no others."""

import json
import re
import uuid
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaError, TopicPartition
from confluent_kafka import admin as kafka

from ave_core.errors import AveError
from streams.client import Client
from streams.identity.credentials import TOKEN_PATTERN, new_token
from streams.kafka import connections, topics
from streams.kafka.reader import KafkaReader
from streams.settings import Settings, load
from tests import journals
from tests.identity import samples
from tests.identity.samples import MEMBERS, OTHER_POOL, POOL, POSTS, as_json, event, one_of_each
from tests.kafka.workers import WorkerProcess, wait_for
from tests.web.servers import Caller

pytestmark = pytest.mark.kafka

PASSWORD = "correct horse battery"
WORKER_NEEDS = [("topic", "Read"), ("topic", "Write"), ("topic", "DescribeConfigs"), ("group", "Read")]
WORKER_NEEDS += [("transactional_id", "Write")]


def documented(who):
    """The permissions in a row of the docs' table, as (resource, name, operation)."""
    page = (Path(__file__).parents[2] / "docs" / "access.md").read_text()
    (row,) = [line for line in page.splitlines() if line.startswith(f"| {who} |")]
    grants = re.findall(r"(\w+) on the (topic|group|prefix)s? ((?:`ave\.[^`]*`(?:, | and )?)+)", row)
    return {(kind, name, verb) for verb, kind, names in grants for name in re.findall(r"`ave\.([^`]*)`", names)}


class Cluster:
    def __init__(self, broker, folder):
        self.broker, self.folder = broker, folder
        self.root = Settings(brokers=broker.address, prefix=f"t{uuid.uuid4().hex[:8]}.", partitions=1, timeout_s=30)
        self.flags = ["--brokers", self.root.brokers, "--prefix", self.root.prefix]
        self.admin = connections.connect(self.root)

    def user(self, name, grants=()):
        """A new SCRAM user with these permissions."""
        login = self.root.prefix + name
        scram = kafka.ScramCredentialInfo(kafka.ScramMechanism.SCRAM_SHA_512, 4096)
        upsertion = kafka.UserScramCredentialUpsertion(login, scram, PASSWORD.encode())
        self.admin.alter_user_scram_credentials([upsertion])[login].result()
        self.allow(login, grants)
        block = {"brokers": self.broker.secure_address, "prefix": self.root.prefix, "partitions": 1, "timeout_s": 30}
        block |= {"sasl_username": login, "sasl_password": PASSWORD, "tls_ca": str(self.broker.data_dir / "ca.pem")}
        config = self.folder / f"{name}.json"
        config.write_text(json.dumps({"kafka": block}))
        wait_for(lambda: succeeds(connections.connect, load(config)), "the user to be known")
        return SimpleNamespace(login=login, config=config, settings=load(config))

    def allow(self, login, grants):
        for kind, name, verb in grants:
            operation = re.sub("(?<=.)([A-Z])", r"_\1", verb)
            resource, pattern = kind.replace("prefix", "topic"), "literal" if name else "prefixed"
            fields = (resource, self.root.topic(name), pattern, f"User:{login}", "*", operation, "allow")
            (answer,) = self.admin.create_acls([kafka.AclBinding(*fields)]).values()
            answer.result()

    def permissions(self, login):
        found = self.admin.describe_acls(
            kafka.AclBindingFilter("any", None, "any", f"User:{login}", None, "any", "any")
        )
        return {
            (acl.restype.name.lower(), acl.name.removeprefix(self.root.prefix), acl.operation.name.title())
            for acl in found.result()
        }

    def member(self, role, name, *scope):
        user = self.user(f"{role}-{name}")
        done = journals.cli("token", "issue", f"--{role}", name, *scope, "--kafka-user", user.login, *self.flags)
        assert done.code == 0, done.err
        user.id = done.out.strip()
        user.settings = load(user.config, member=user.id)
        return user

    def journal(self):
        """Every input so far, as (source, text, refusal)."""
        with closing(KafkaReader(self.root)) as reader:
            return [
                (source, text, frame.refusals.get(index))
                for pool in reader.pools()
                for frame, _ in reader.entries(pool)
                for index, (source, text) in enumerate(zip(frame.sources, frame.texts, strict=True))
            ]

    def sent_by(self, member, raws):
        """Writes to the member's topic, as any client would, and gives what the journal made of each."""
        topic, offsets = self.root.topic(f"from.{member.id}"), []
        producer = connections.producer(member.settings, {"on_delivery": lambda _, sent: offsets.append(sent.offset())})
        connections.introduce(producer, [topic], 30)
        for raw in raws:
            producer.produce(topic, raw)
        assert producer.flush(30) == 0 and min(offsets) >= 0
        sources = [f"{topic}[0]@{offset}" for offset in offsets]

        def all_there():
            found = {source: (text, refusal) for source, text, refusal in self.journal()}
            return found.keys() >= set(sources) and [found[source] for source in sources]

        return wait_for(all_there, "the member's inputs to be journaled")


def succeeds(call, *given):
    try:
        call(*given)
    except AveError:
        return False
    return True


def heard(settings, *types):
    return [json.loads(text) for batch in Client(settings).batches(types, follow=False) for text in batch]


def refused_by_the_broker(user, names, action):
    """Those of the topics that the broker does not let this user `write`, or `read`."""
    admin, refused = connections.connect(user.settings), set()
    for name in names:
        topic = user.settings.topic(name)
        # A user who may not even describe a topic can do nothing with it.
        error = admin.list_topics(topic, 30).topics[topic].error or action(user.settings, topic)
        if error and error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            refused.add(name)
    return refused


def write(settings, topic):
    errors = []
    options = {"on_delivery": lambda error, _: errors.append(error), "enable.idempotence": False}
    producer = connections.producer(settings, options)
    connections.introduce(producer, [topic], 30)
    producer.produce(topic, b"{}")
    producer.flush(30)
    return errors[0]


def read(settings, topic):
    with closing(connections.consumer(settings, "any", {"enable.partition.eof": True})) as consumer:
        connections.introduce(consumer, [topic], 30)
        consumer.assign([TopicPartition(topic, 0, 0)])
        while (message := consumer.poll(30)).topic() != topic:
            pass
        return message.error()


@pytest.fixture(scope="module")
def cluster(broker, tmp_path_factory):
    """A worker that was running before any credential was issued, and `members`, each called `me`."""
    cluster = Cluster(broker, tmp_path_factory.mktemp("members"))
    topics.ensure(cluster.admin, cluster.root)
    engine = cluster.user("ave", [(kind, "", verb) for kind, verb in WORKER_NEEDS])
    cluster.worker = WorkerProcess(None, cluster.folder, ["--config", str(engine.config), "--port", "0", "--verbose"])
    cluster.worker.start()
    try:
        cluster.members = {role: cluster.member(role, "me", "--pool", POOL, "--pool", "new") for role in MEMBERS}
        cluster.worker.wait_until_ready()
        url, token = re.search(r"(http://\S+)#token=(\S+)", cluster.worker.log).groups()
        cluster.owner = Caller(url, token, cluster.flags)
        for pool in (OTHER_POOL, POOL):
            assert cluster.owner.post([*samples.fleet(pool), *samples.work(pool)]).status == 202
        wait_for(lambda: len(heard(cluster.root, "CohortAllocation")) == 2, "the advice")
        cluster.first_heard = {role: heard(member.settings) for role, member in cluster.members.items()}
        yield cluster
    finally:
        cluster.worker.kill()
        print(cluster.worker.log)


@pytest.mark.parametrize("role", MEMBERS)
def test_a_member_reads_only_its_own_part(cluster, role):
    samples.check_own_part(role, cluster.first_heard[role])


@pytest.mark.parametrize("role", MEMBERS)
def test_the_broker_keeps_a_member_to_its_own_two_topics(cluster, role):
    member = cluster.members[role]
    listed = {(kind, name.replace("ID", member.id), verb) for kind, name, verb in documented("A member or person")}
    assert cluster.permissions(member.login) == listed
    every = {
        *topics.ALL,
        "credentials",
        *(side + each.id for each in cluster.members.values() for side in ("from.", "to.")),
    }
    assert refused_by_the_broker(member, every, write) == every - {f"from.{member.id}"}
    assert refused_by_the_broker(member, every, read) == every - {f"to.{member.id}"}


@pytest.mark.parametrize("role", MEMBERS)
def test_no_format_lets_a_member_speak_for_another_or_in_another_pool(cluster, role):
    member, attempts = cluster.members[role], samples.impersonations(role)
    attempts["a new pool"] = as_json(one_of_each(pool="new")[min(POSTS[role])])
    before = cluster.owner.get("/v1/state", pool=OTHER_POOL).json["offset"]
    results = dict(zip(attempts, cluster.sent_by(member, attempts.values()), strict=True))
    for what, (_, refusal) in results.items():
        may_be_unreadable = "envelope" in what or "around" in what
        assert refusal and (f"the {role} 'me' may" in refusal or may_be_unreadable), what
    assert "may not create a pool" in results["a new pool"][1]
    assert cluster.owner.get("/v1/state", pool=OTHER_POOL).json["offset"] == before
    assert "new" not in cluster.owner.get("/v1/pools").json["pools"]
    letters = heard(member.settings, "DeadLetter")
    assert len(letters) >= len(attempts) and all(f"from.{member.id}[" in letter["source"] for letter in letters)


def test_members_carry_a_unit_to_a_persons_decision(cluster, tmp_path):
    worker, verifier, person, peer = (cluster.members[role] for role in ("worker", "verifier", "person", "peer"))
    cluster.owner.post(event("WorkUnit", work_unit_id="u", task_class="code", risk="low", human_checkpoint=True))
    steps = [
        (worker, event("Candidate", candidate_id="pr", work_unit_id="u", worker_id="me")),
        (verifier, event("VerificationResult", candidate_id="pr", verifier_id="me", verdict="accept")),
        (person, event("HumanDecision", candidate_id="pr", action="reject")),
        (peer, one_of_each()["Finding"]),
    ]
    for number, (member, each) in enumerate(steps):
        events = journals.write_log(tmp_path / f"{number}.jsonl", [as_json(each)])
        assert journals.cli("publish", events, "--config", member.config, "--member", member.id).code == 0
    applied = wait_for(lambda: [each for each in cluster.journal() if b'"Finding"' in each[1] and not each[2]], "all")
    assert peer.id in applied[0][0]
    group = ["--group", cluster.root.topic(f"to.{person.id}"), "--count", 1, "--idle", 60]
    followed = journals.cli("tail", "Recommendation", "--config", person.config, "--member", person.id, *group)
    assert json.loads(followed.out)["candidate_id"] == "pr"
    last = heard(person.settings, "Recommendation")[-1]
    assert (last["action"], last["basis"]) == ("reject", "human")
    (decision,) = [json.loads(text) for _, text, refusal in cluster.journal() if b'"HumanD' in text and not refusal]
    assert decision["by"] == "me"
    taken = {
        source.split(".")[2].partition("[")[0]
        for source, _, refusal in cluster.journal()
        if ".from." in source and not refusal
    }
    assert taken == {member.id for member, _ in steps}


@pytest.mark.parametrize("role", ["worker", "verifier"])
def test_a_members_own_document_is_taken_but_not_as_an_operators(cluster, role):
    # The space tells it from the same document, which other roles have sent in vain.
    member, document = cluster.members[role], as_json(samples.mesh(role, "me")) + b" "
    assert cluster.sent_by(member, [document]) == [(document, None)]
    with closing(KafkaReader(cluster.root)) as reader:
        (frame,) = [frame for frame, _ in reader.entries(POOL) if document in frame.texts]
    stream = frame.streams[frame.stream_indexes[frame.texts.index(document)]]
    assert stream.channel == {"worker": "candidates", "verifier": "verification-results"}[role]


def test_a_producer_and_a_viewer_have_what_the_docs_give_them(cluster):
    producer, viewer = (
        cluster.user("producer", documented("A producer")),
        cluster.user("viewer", documented("A viewer")),
    )
    secret = {"control", "evidence", "credentials", *topics.KEPT, *topics.CHANGELOGS}
    assert refused_by_the_broker(producer, secret, read) == secret
    unwritable = secret | set(topics.OUTPUTS)
    assert refused_by_the_broker(producer, unwritable, write) == unwritable
    assert refused_by_the_broker(viewer, {*topics.ALL, "credentials"}, write) == {*topics.ALL, "credentials"}
    with Client(producer.settings) as client:
        client.publish(event("WorkUnit", work_unit_id="produced", task_class="code"))
    wait_for(lambda: "produced" in json.dumps(heard(producer.settings)), "the route")
    assert "probe" not in json.dumps(heard(producer.settings, "RouteDecision", "VerificationPlan")).lower()
    explain = ("explain", "c", "--pool", POOL, "--config")
    assert journals.cli(*explain, producer.config).code == 2
    assert "probe" in journals.cli(*explain, viewer.config).out.lower()


def test_an_operator_applies_a_fleet_and_cannot_forge_advice_or_credentials(cluster, tmp_path):
    operator = cluster.user("operator", documented("A viewer") | documented("An operator"))
    unwritable = {"credentials", *topics.OUTPUTS, *topics.KEPT}
    assert refused_by_the_broker(operator, unwritable, write) == unwritable
    (tmp_path / "fleet.yaml").write_text("pool: staging\nworkers:\n  w: {family: f}\n")
    for expected in ("published 1 event", "nothing changed"):
        assert expected in journals.cli("apply", tmp_path / "fleet.yaml", "--config", operator.config).err


def test_revoking_holds_even_where_the_acls_stay(cluster):
    issuer, member = cluster.user("issuer", documented("Whoever runs `ave token`")), cluster.user("late")
    words = ("--worker", "rival-worker", "--pool", POOL, "--kafka-user", member.login, "--config", issuer.config)
    done = journals.cli("token", "issue", *words)
    member.id = done.out.strip()
    member.settings = load(member.config, member=member.id)
    # It may create neither topics nor ACLs, so an administrator runs what it prints.
    names = re.findall(rf"kafka-topics\.sh .*--topic {cluster.root.prefix}(\S+)", done.err)
    topics.ensure(cluster.admin, cluster.root, names)
    commands = re.findall(rf"kafka-acls\.sh .*--operation (\w+) --(\w+) {cluster.root.prefix}(\S+)", done.err)
    cluster.allow(member.login, [(kind, name, verb) for verb, kind, name in commands])
    gave_up = as_json(event("AttemptEnded", work_unit_id="theirs", worker_id="rival-worker", reason="gave_up"))
    assert cluster.sent_by(member, [gave_up])[0][1] is None

    assert "kafka-acls.sh" in journals.cli("token", "revoke", member.id, "--config", issuer.config).err
    wait_for(lambda: "revoked" in (cluster.sent_by(member, [gave_up])[0][1] or ""), "the revocation")
    before = heard(member.settings)
    cluster.owner.post(event("WorkUnit", work_unit_id="after", task_class="code", required_capabilities=["gpu"]))
    wait_for(lambda: any(each["work_unit_id"] == "after" for each in heard(cluster.root, "RouteDecision")), "the route")
    assert heard(member.settings) == before
    assert member.id not in journals.cli("token", "list", *cluster.flags).out


def test_revoking_takes_the_acls_away_where_it_may(cluster):
    member = cluster.member("verifier", "brief")
    assert journals.cli("token", "revoke", "brief", *cluster.flags).err.count("\n") == 1
    wait_for(lambda: cluster.permissions(member.login) == set(), "the ACLs to go")


def test_apply_does_not_take_a_workers_folder_for_an_empty_journal(cluster, tmp_path):
    (tmp_path / "fleet.yaml").write_text("workers: {}\n")
    done = journals.cli("apply", tmp_path / "fleet.yaml", "--data-dir", cluster.worker.data_dir)
    assert (done.code, "give --brokers" in done.err) == (2, True)


def test_a_token_works_over_http_until_it_is_revoked_and_is_kept_nowhere(cluster):
    caller = cluster.owner.issued("verifier", "rival-check", [POOL, "new"])
    wait_for(lambda: caller.get("/v1/pools").status == 200, "the token to be known")
    assert caller.post(one_of_each("rival-check")["VerificationResult"]).status == 202
    assert caller.post(one_of_each("me")["VerificationResult"]).status == 403
    assert caller.post(one_of_each("rival-check", "new")["VerificationResult"]).status == 403
    plans = caller.get("/v1/outputs", pool=POOL).json["outputs"]
    assert plans[0]["verifier_ids"] == ["rival-check"] and '"me"' not in json.dumps(plans)
    leak = as_json(one_of_each()["Candidate"] | {"meta": new_token()})
    assert "holds an AVE token" in cluster.sent_by(cluster.members["worker"], [leak])[0][1]
    with closing(connections.consumer(cluster.root, "any", {"enable.partition.eof": True})) as consumer:
        consumer.assign([TopicPartition(cluster.root.topic("credentials"), 0, 0)])
        stored = []
        while not (message := consumer.poll(30)).error():
            stored.append(message.value())
    assert journals.cli("token", "revoke", "rival-check", *cluster.flags).code == 0
    wait_for(lambda: caller.get("/v1/pools").status == 401, "the revocation")

    replayed = journals.cli("replay", *cluster.flags)
    logged = cluster.worker.log.replace(cluster.owner.link, "the link", 1)
    assert replayed.code == 0 and PASSWORD not in logged
    assert not re.search(TOKEN_PATTERN, f"{stored} {cluster.journal()} {replayed.out} {logged}")
