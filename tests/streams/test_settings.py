import pickle

import pytest

from ave_core.errors import AveError
from streams.settings import load

OIDC = {"oauth_token_url": "https://login.invalid/token", "oauth_client_id": "u", "oauth_client_secret": "hunter2"}


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_text("")
    path = tmp_path / "ave.toml"
    path.write_text('[kafka]\nbrokers = ["a:1", "b:2"]\nprefix = "file."\npartitions = 3\ntls_ca = "ca.pem"\n')
    monkeypatch.setenv("AVE_KAFKA_PREFIX", "env.")
    monkeypatch.setenv("AVE_KAFKA_PARTITIONS", "4")
    settings = load(path, partitions=5, brokers=None)
    assert (settings.brokers, settings.prefix, settings.partitions) == ("a:1,b:2", "env.", 5)
    assert (settings.tls_ca, settings.protocol) == (tmp_path / "ca.pem", "SSL")


def test_a_password_implies_tls_and_is_never_shown():
    settings = load(brokers="a:1", sasl_username="u", sasl_password="hunter2")
    assert settings.protocol == "SASL_SSL"
    assert "hunter2" not in f"{settings} {settings!r} {settings.model_dump_json()}"
    assert pickle.loads(pickle.dumps(settings)).client_config()["sasl.password"] == "hunter2"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"brokers": None}, "say where Kafka is"),
        ({"brokers": "localhost"}, "brokers: should be HOST:PORT"),
        ({"prefix": "a b"}, "prefix"),
        ({"sasl_username": "u"}, "needs both"),
        ({"sasl_pasword": "hunter2"}, "sasl_pasword: unknown field"),
        ({"sasl_username": "u", "sasl_password": "hunter2", "security_protocol": "ssl"}, "would ignore"),
        ({"sasl_username": "u", "sasl_password": 83}, "sasl_password: should be a valid string"),
        ({"tls_ca": "absent.pem"}, "tls_ca"),
        ({"registry_url": "https://u:hunter2@registry.invalid"}, "registry_username"),
        ({"sasl_mechanism": "oauthbearer", "security_protocol": "sasl_ssl"}, "needs oauth_token_url"),
        ({"sasl_mechanism": "aws_msk_iam"}, "needs aws_region"),
        (OIDC | {"oauth_client_secret": None}, "AVE_KAFKA_OAUTH_CLIENT_SECRET"),
        (OIDC | {"oauth_token_url": "http://login.invalid/token"}, "should be an https URL"),
        (OIDC | {"oauth_token_url": "https://u:hunter2@login.invalid"}, "oauth_client_id"),
        (OIDC | {"sasl_username": "u"}, "OAUTHBEARER would ignore sasl_username"),
        (OIDC | {"sasl_mechanism": "PLAIN"}, "PLAIN would ignore oauth_token_url"),
        (OIDC | {"oauth_extensions": "cluster"}, "should be name=value"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is(given, cause):
    with pytest.raises(AveError, match=cause) as raised:
        load(**{"brokers": "a:1", **given})
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.toml", "[kafka]\nsasl_password = hunter2\n"), ("a.yaml", "kafka:\n  sasl_password: @hunter2\n")],
)
def test_a_mistyped_password_line_is_named_but_not_quoted(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(AveError, match="line 2") as raised:
        load(tmp_path / name)
    assert "hunter2" not in str(raised.value)
