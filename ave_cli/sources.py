"""The choice of journal that the commands share: a data directory or a Kafka cluster."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ave_core.errors import AveError
from streams import settings

if TYPE_CHECKING:
    from streams.journal import JournalReader

_NOT_BOTH = "give --data-dir or --brokers, not both"


def add_source(parser: argparse.ArgumentParser, local_help: str = "the journal of `ave run` or `ave serve`") -> None:
    """Adds `--data-dir`, and `--brokers` with the other Kafka settings."""
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help=local_help)
    settings.add_arguments(parser)


def is_named(args: argparse.Namespace) -> bool:
    """Only a flag counts: a variable left in the environment must not turn a report into a write."""
    refuse_both(args)
    return bool(args.data_dir or args.brokers or args.config)


def refuse_both(args: argparse.Namespace) -> None:
    if args.data_dir and (args.brokers or args.config):
        raise AveError(_NOT_BOTH)


def reader_factory(args: argparse.Namespace) -> "Callable[[], JournalReader]":
    """Opens the chosen journal each time it is called. It can be pickled."""
    if args.data_dir is not None:
        if args.brokers:
            raise AveError(_NOT_BOTH)
        from streams.embedded.reader import RocksReader

        return partial(RocksReader, args.data_dir)
    if settings.names_kafka(args):
        from streams.kafka.reader import KafkaReader

        return partial(KafkaReader, settings.from_arguments(args))
    raise AveError("name a journal with --data-dir DIR or --brokers HOST:PORT")


def open_reader(args: argparse.Namespace) -> "JournalReader":
    return reader_factory(args)()


def offset(text: str) -> int:
    """An argparse type for a position in a pool's journal."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not an offset: a whole number from 0")
    return int(text)
