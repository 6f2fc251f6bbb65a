import argparse

import pytest

from ave_cli.main import main
from ave_cli.numbers import share


def test_the_version_is_printed(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.startswith("ave 0.")


def test_a_missing_path_is_named_in_plain_words(tmp_path, capsys):
    assert main(["backtest", str(tmp_path / "typo")]) == 2
    assert capsys.readouterr().err == f"ave backtest: {tmp_path / 'typo'}: no such file or folder\n"


def test_a_target_may_be_written_as_a_percentage():
    assert [share(0.0001)(text) for text in ("0.07", "7%", "0.5%")] == [0.07, 0.07, 0.005]
    for text in ("5", "100%", "%", "nan%"):
        with pytest.raises(argparse.ArgumentTypeError, match=f"'{text}' should be a share .* or 5%"):
            share(0.0001)(text)


def test_the_workers_help_does_not_promise_a_default_for_two_brokers(capsys):
    with pytest.raises(SystemExit):
        main(["worker", "--help"])
    assert "fewer than three brokers needs this option" in " ".join(capsys.readouterr().out.split())
