import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ave_cli.commands import worker
from scripts.kafka_broker import KAFKA_VERSION
from tests.kafka.workers import ROOT


def test_compose_runs_the_tested_kafka_and_a_valid_worker_on_loopback_only():
    services = yaml.safe_load((ROOT / "docker-compose.kafka.yml").read_text())["services"]
    assert services["kafka"]["image"] == f"apache/kafka:{KAFKA_VERSION}"
    assert all(port.startswith("127.0.0.1:") for service in services.values() for port in service["ports"])
    parser = argparse.ArgumentParser()
    worker.configure(parser)
    args = parser.parse_args(services["worker"]["command"][1:])
    assert f"INTERNAL://{args.brokers}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]


def has_compose():
    return (
        shutil.which("docker") and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )


def test_compose_demands_no_variable_and_keeps_the_workers_folder_in_a_volume():
    text = (ROOT / "docker-compose.kafka.yml").read_text()
    (home,) = re.findall(r"WORKDIR (/home/\w+)", (ROOT / "Dockerfile").read_text())
    assert "${" not in text and yaml.safe_load(text)["services"]["worker"]["volumes"] == [f"worker:{home}"]


@pytest.mark.parametrize("token", [None, "a-token-of-sixteen"])
def test_compose_reads_the_file_with_or_without_a_token(token, monkeypatch):
    if not has_compose():
        pytest.skip("needs the docker compose client; no engine is used")
    monkeypatch.delenv("AVE_HTTP_TOKEN", raising=False)
    if token:
        monkeypatch.setenv("AVE_HTTP_TOKEN", token)
    command = ["docker", "compose", "-f", ROOT / "docker-compose.kafka.yml", "config", "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["services"]["worker"]["environment"].get("AVE_HTTP_TOKEN") == token


@pytest.mark.kafka
def test_the_kafka_pages_examples_run(kafka_settings, start_worker, monkeypatch, capsys):
    page = (ROOT / "docs" / "kafka.md").read_text().replace("localhost:9092", kafka_settings.brokers)
    (commands,) = re.findall(r"```shell\n(export AVE_KAFKA_BROKERS.*?)```", page, re.DOTALL)
    (code,) = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    monkeypatch.setenv("AVE_KAFKA_PREFIX", kafka_settings.prefix)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    start_worker()
    done = subprocess.run(["bash", "-ec", commands.replace("uv run ", "")], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and '"worker_id":"coder-1"' in done.stdout, done.stderr
    exec(code, {})
    assert "['coder-1']" in capsys.readouterr().out
