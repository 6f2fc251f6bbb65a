"""OAUTHBEARER, against a provider on loopback and a stand-in for AWS's signer. Nothing here calls AWS."""

import socket
import ssl
import sys
import time
from types import SimpleNamespace

import pytest

from ave_core.errors import AveError
from streams import tls
from streams.client import Client
from streams.codecs.registry import Registry
from streams.kafka import connections, oauth
from streams.kafka.app import credentials
from streams.kafka.errors import Unavailable
from streams.settings import load
from tests.kafka import strict_tls
from tests.kafka.helpers import FLEET, outputs, table, unit
from tests.kafka.provider import CLIENT_ID, SECRET, running_provider, unsigned_token

UNUSED = "127.0.0.1:1"


@pytest.fixture
def provider():
    with running_provider() as server:
        yield server


def oidc(provider, **given):
    login = {"oauth_token_url": provider.url, "oauth_client_id": CLIENT_ID, "oauth_client_secret": SECRET}
    return load(**{"brokers": UNUSED, "oauth_scope": "kafka", **login, **given})


def secured(broker, kafka_settings):
    place = {"brokers": broker.secure_address, "prefix": kafka_settings.prefix, "partitions": 2, "timeout_s": 30}
    return place | {"tls_ca": broker.data_dir / "ca.pem"}


def stub_signer(monkeypatch, generate):
    module = SimpleNamespace(MSKAuthTokenProvider=SimpleNamespace(generate_auth_token=generate))
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", module)
    oauth.tokens.cache_clear()


@pytest.mark.kafka
def test_a_worker_outlives_its_tokens_with_a_plain_ca_and_strict_tls(broker, kafka_settings, start_worker):
    with running_provider(broker.data_dir / "broker.pem") as provider:
        provider.life_s = 6
        trust = {"oauth_ca": broker.data_dir / "ca.pem", "oauth_extensions": "logicalCluster=lkc-1"}
        settings = oidc(provider, **secured(broker, kafka_settings), **trust)
        worker = start_worker("--verbose", settings=settings, module=strict_tls.__name__)
        time.sleep(provider.life_s + 1)
        with Client(settings) as client:
            client.publish_in_order([*FLEET, unit("u")])
        assert outputs(settings, "RouteDecision", 1)[0]["status"] == "routed"
        worker.wait_for(lambda: table(kafka_settings, "prices"), "Faust's producer to write")
        assert worker.stop() == 0
    assert len(provider.granted) > 2
    assert not [secret for secret in (SECRET, *provider.granted) if secret in worker.log]


@pytest.mark.kafka
def test_the_test_brokers_ca_is_one_that_strict_tls_refuses_and_every_client_trusts(broker, monkeypatch):
    def shake_hands(context):
        host, port = broker.secure_address.split(":")
        with socket.create_connection((host, int(port)), 30) as link:
            context.wrap_socket(link, server_hostname=host).close()

    authority = broker.data_dir / "ca.pem"
    monkeypatch.setattr(ssl, "create_default_context", strict_tls.create_default_context)
    with pytest.raises(ssl.SSLCertVerificationError, match="key usage"):
        shake_hands(ssl.create_default_context(cafile=authority))
    shake_hands(credentials(load(brokers=UNUSED, tls_ca=authority)).context)
    shake_hands(Registry({"url": f"https://{UNUSED}", "ssl.ca.location": str(authority)})._client._rest_client.verify)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(tls.context(None))


@pytest.mark.kafka
def test_a_token_that_the_broker_refuses_is_reported(broker, kafka_settings, provider):
    with pytest.raises(AveError, match="refused the login") as refused:
        connections.connect(oidc(provider, **secured(broker, kafka_settings), oauth_scope="mail"))
    assert provider.granted[0] not in str(refused.value)


@pytest.mark.kafka
async def test_msk_tokens_come_from_the_signer_for_both_kinds_of_client(broker, kafka_settings, monkeypatch):
    regions, token = [], unsigned_token(900)
    stub_signer(monkeypatch, lambda region: regions.append(region) or (token, (time.time() + 900) * 1000))
    settings = load(**secured(broker, kafka_settings), aws_region="eu-west-1")
    assert connections.connect(settings).list_topics(timeout=30).brokers
    assert await credentials(settings).oauth_cb.token() == token
    assert regions == ["eu-west-1"]


def test_a_missing_or_failing_signer_is_named(monkeypatch):
    settings = load(brokers=UNUSED, sasl_mechanism="aws_msk_iam", aws_region="eu-west-1")
    stub_signer(monkeypatch, lambda _: {}["credentials"])
    with pytest.raises(AveError, match="cannot sign in to Amazon MSK"):
        oauth.Tokens(settings).current()
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(AveError, match="needs the msk extra"):
        oauth.Tokens(settings).current()


def test_a_wrong_secret_is_named_and_not_shown(provider):
    with pytest.raises(AveError, match=r"refused the login: invalid_client$") as refused:
        oauth.Tokens(oidc(provider, oauth_client_secret="wrong horse")).current()
    assert "horse" not in str(refused.value) and not isinstance(refused.value, Unavailable)


@pytest.mark.parametrize(
    ("outage", "cause"),
    [((503, {}), "status 503"), ((302, {}), "status 302"), ((200, "<html>"), "without an access token")],
)
def test_an_outage_is_not_a_refusal_and_no_redirect_is_followed(provider, outage, cause):
    provider.outage = outage
    with pytest.raises(Unavailable, match=cause):
        oauth.Tokens(oidc(provider)).current()
    assert len(provider.forms) == 1


def test_a_token_is_renewed_at_half_its_life_and_outlasts_an_outage(provider, monkeypatch):
    clock = SimpleNamespace(now_s=1000.0)
    monkeypatch.setattr(oauth, "time", SimpleNamespace(time=lambda: clock.now_s))
    tokens = oauth.Tokens(oidc(provider, oauth_audience="cluster"))
    first = tokens.current()
    clock.now_s += 1700
    assert tokens.current() is first
    assert provider.forms == [{"grant_type": "client_credentials", "scope": "kafka", "audience": "cluster"}]
    clock.now_s, provider.outage = clock.now_s + 200, (503, {})
    assert tokens.current() is first and len(provider.forms) == 2
    clock.now_s += 1800
    with pytest.raises(Unavailable):
        tokens.current()
    assert tokens.for_librdkafka("")[1] < clock.now_s + 60
    provider.outage = None
    assert tokens.current().expires_s == clock.now_s + 3600
