"""The Faust app: its group shares out the journal's partitions, its agent folds them, its tables show the evidence."""

import asyncio
import json
import logging
import weakref
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import faust
from aiokafka.abc import AbstractTokenProvider
from faust.assignor import PartitionAssignor
from faust.auth import OAuthCredentials
from faust.streams import _current_event
from faust.tables import TableManager
from faust.types import Message

from ave_core.errors import AveError
from streams import tls
from streams.journal import Fold
from streams.kafka import oauth, topics
from streams.kafka.connections import MESSAGE_BYTES
from streams.kafka.sequencer import SESSION_S
from streams.settings import Settings, reveal

log = logging.getLogger(__name__)

_FETCH_WAIT_MS = 50
_ROW_BYTES = 900_000
_COLUMNS = {
    "posteriors": ("posteriors",),
    "prices": ("prices", "utilization", "temperature", "verification_debt"),
    "concentration": ("worker_shares", "verifier_shares", "worker_concentration", "verifier_concentration"),
}
_TABLE_OPTIONS = {"write_buffer_size": 2**20, "block_cache_size": 2**20, "max_open_files": 32}


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def token(self) -> str:
        try:
            return (await asyncio.to_thread(oauth.tokens(self._settings).current)).value
        except AveError as error:
            log.warning("%s", error)
            raise ConnectionError(str(error)) from error  # aiokafka then tries again, as after any failed connection.

    def extensions(self) -> dict[str, str]:
        return self._settings.oauth_pairs


def credentials(settings: Settings) -> Any:
    """Faust falls back to SASL_PLAINTEXT unless it is handed an SSL context."""
    context = None
    if "SSL" in settings.protocol:
        context = tls.context(settings.tls_ca)
        if settings.tls_cert:
            context.load_cert_chain(settings.tls_cert, settings.tls_key, reveal(settings.tls_key_password))
    if "SASL" not in settings.protocol:
        return context and faust.SSLCredentials(context)
    if settings.uses_tokens:
        return OAuthCredentials(oauth_cb=_TokenProvider(settings), ssl_context=context)
    return faust.SASLCredentials(
        username=settings.sasl_username,
        password=reveal(settings.sasl_password),
        mechanism=settings.sasl_mechanism,
        ssl_context=context,
    )


class _Tables(TableManager):
    logger = logging.getLogger("faust.tables")

    async def on_start(self) -> None:
        """Faust's own sleeps for a second first, in case more tables are declared."""
        await self._update_channels()
        await self.recovery.start()


class _Assignor(PartitionAssignor):
    """Shares out only the partitions that the journal began with. Any that were added later stay empty."""

    def assign(self, cluster: Any, member_metadata: Any) -> Any:
        def in_use(topic: str) -> set[int]:
            return {n for n in cluster.partitions_for_topic(topic) or () if n < self.app.conf.topic_partitions}

        return super().assign(SimpleNamespace(partitions_for_topic=in_use), member_metadata)


class _Table(faust.Table[bytes, bytes]):
    logger = logging.getLogger("faust.tables")

    def _verify_source_topic_partitions(self, source_topic: str) -> None:
        """Faust demands equal numbers. The worker has checked that each topic has the partitions in use."""


class FoldApp:
    """Hands each frame to `on_frame(partition, offset, value)`.

    Faust's own `exactly_once` lets outputs escape its transactions, so it stays off and the publisher has its own.
    """

    def __init__(
        self, settings: Settings, partitions: int, folder: Path, on_frame: Callable[[int, int, bytes | None], None]
    ) -> None:
        self.journal_topic = settings.topic(topics.JOURNAL)
        self._on_frame = on_frame
        self.faust = app = faust.App(
            settings.topic("fold"),
            broker=[f"kafka://{address}" for address in settings.brokers.split(",")],
            broker_credentials=credentials(settings),
            broker_client_id="ave-fold",
            broker_session_timeout=SESSION_S,
            broker_heartbeat_interval=0.5,
            broker_rebalance_timeout=4 * SESSION_S,
            broker_request_timeout=5 * SESSION_S,
            broker_check_crcs=False,
            broker_commit_every=None,
            broker_commit_livelock_soft_timeout=float("inf"),
            # A shard reads what it has missed by itself.
            consumer_auto_offset_reset="latest",
            producer_max_request_size=MESSAGE_BYTES,
            store="rocksdb://",
            datadir=folder,
            tabledir=folder,
            stream_buffer_maxsize=32,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            topic_partitions=partitions,
            web_enabled=False,
            PartitionAssignor=_Assignor,
            Table=_Table,
            TableManager=_Tables,
            loop=asyncio.get_running_loop(),
        )
        raw: dict[str, Any] = {"key_serializer": "raw", "value_serializer": "raw", "partitions": partitions}
        self.tables = {}
        for name, changelog in zip(topics.TABLES, topics.CHANGELOGS, strict=True):
            topic = app.topic(settings.topic(changelog), compacting=True, acks=False, allow_empty=True, **raw)
            self.tables[name] = app.Table(
                name, key_type=bytes, value_type=bytes, changelog_topic=topic, options=dict(_TABLE_OPTIONS)
            )
        app.agent(app.topic(self.journal_topic, allow_empty=True, **raw), name="fold")(self._fold)

    def shorten_fetches(self) -> None:
        """Call it once the consumer runs. Faust has no setting for this, and waits 1.5 s.

        After a burst aiokafka fetches without the busy partition, which then stalls until that fetch returns.
        """
        consumer: Any = self.faust.consumer
        consumer._thread._ensure_consumer()._fetcher._fetch_max_wait_ms = _FETCH_WAIT_MS

    async def _fold(self, frames: Any) -> None:
        async for event in frames.events():
            message = event.message
            self._on_frame(message.partition, message.offset, message.value)
            # A backlog must not keep the commits, and the other partitions, waiting.
            await asyncio.sleep(0)

    def show(self, partition: int, fold: Fold) -> bool:
        """Writes the pool's row in each table, if it can. A row states its offset, so a repeat is harmless."""
        if fold.pool is None or self.faust.rebalancing:
            return False
        report = fold.pool.report()
        # Faust takes a row's partition from the event in hand. A pool that was recovered, or has gone quiet, has none.
        message = Message(self.journal_topic, partition, fold.position, 0, 0, None, None, None, None)
        event = faust.Event(self.faust, None, None, None, message)
        _current_event.set(weakref.ref(event))
        for name, columns in _COLUMNS.items():
            row = json.dumps({"offset": fold.offset} | {column: report[column] for column in columns}).encode()
            if len(row) > _ROW_BYTES:
                row = json.dumps({"offset": fold.offset, "omitted": "too large for a row; see ave state"}).encode()
            try:
                self.tables[name][fold.name.encode()] = row
            except Exception as error:
                # rocksdict raises a bare `Exception` for whatever RocksDB reports.
                if type(error) is not Exception:
                    raise
                raise AveError(f"cannot write the {name} table: {error}") from error
        return True
