"""A data directory: the RocksDB in `journal/`, opened by one writer and any number of readers.

Beside it, the file `head` holds two commit numbers: the last that was made, and the last whose outputs were handed
over. It is written after the fact and may lag. A store that is behind it has lost commits, and is refused.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import rocksdict

from ave_core.errors import AveError
from ave_core.library.files import sync_folder
from streams.embedded import keys
from streams.journal import Damaged

_MIB = 1024 * 1024
_OPEN_TRIES = 20
_DATA_SUFFIXES = (".sst", ".blob", ".log")


class Head(NamedTuple):
    committed: int = 0
    delivered: int = 0


class LastCommit(msgspec.Struct):
    """The number of the latest commit that held inputs, and the pool and offset of each of its records."""

    number: int = 0
    records: list[tuple[str, int]] = []


class Store:
    """What a writer and a reader share."""

    _db: rocksdict.Rdict

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._path = directory / "journal"

    def get(self, key: bytes) -> bytes | None:
        try:
            return self._db.get(key)
        except Exception as error:
            raise self._explained(error) from error

    def scan(self, prefix: bytes, start: bytes | None = None, *, back: bool = False) -> Iterator[tuple[bytes, bytes]]:
        """Items under a prefix, from `start` or, with `back`, from the last key that is not after it."""
        with self._errors():
            cursor = self._db.iter()
            (cursor.seek_for_prev if back else cursor.seek)(start or prefix)
            if back and not (cursor.valid() and cursor.key().startswith(prefix)):
                cursor.status()
                cursor.seek(prefix)
            while cursor.valid() and (key := cursor.key()).startswith(prefix):
                yield key, cursor.value()
                cursor.next()
            cursor.status()

    def scan_back(self, prefix: bytes, last: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Items under a prefix that are not after `last`, in descending order."""
        with self._errors():
            cursor = self._db.iter()
            cursor.seek_for_prev(last)
            while cursor.valid() and (key := cursor.key()).startswith(prefix):
                yield key, cursor.value()
                cursor.prev()
            cursor.status()

    def last_commit(self) -> LastCommit:
        try:
            return msgspec.json.decode(self.get(keys.LAST_COMMIT) or b"{}", type=LastCommit)
        except ValueError as error:
            raise Damaged(f"{self.directory}: the note of the last commit is unreadable") from error

    def head(self) -> Head:
        try:
            return Head(*map(int, (self.directory / "head").read_bytes().split()[:2]))
        except (FileNotFoundError, ValueError):
            return Head()

    def _check(self, head: Head) -> None:
        if self.get(keys.LAYOUT) not in (None, keys.LAYOUT_VERSION):
            raise AveError(f"{self.directory} was written by a later release: upgrade AVE")
        if (stored := self.last_commit().number) < head.committed:
            raise Damaged(
                f"{self.directory} has lost data: {head.committed} commits were made and {stored} remain. Restore it"
                f" from a backup or, to go on without them, delete {self.directory / 'head'}"
            )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise self._explained(error) from error

    def _explained(self, error: Exception) -> Exception:
        """rocksdict raises a bare `Exception` for whatever RocksDB reports."""
        if type(error) is not Exception:
            return error
        if str(error).startswith(("Corruption", "NotFound")) or "No such file" in str(error):
            return Damaged(f"{self.directory} is damaged; restore it from a backup ({error})")
        if "While lock file" in str(error):  # An earlier release holds no lock but RocksDB's own.
            return self._in_use()
        return AveError(f"cannot use {self.directory}: {error}")

    def _in_use(self) -> AveError:
        return AveError(f"{self.directory} is in use by another AVE process; stop it, or use another folder")


class WritableStore(Store):
    """Holds the directory's lock until it is closed, or its process dies."""

    def __init__(self, directory: Path) -> None:
        import filelock  # slow to import, and readers need no lock

        super().__init__(directory)
        self._synced = rocksdict.WriteOptions()
        self._synced.sync = True
        if directory.exists() and not directory.is_dir():
            raise AveError(f"{directory} is a file, and a data directory is a folder")
        # The journal holds each pool's secret seed and its probes.
        self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = filelock.FileLock(self._path / "writer.lock", timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise self._in_use() from None
        try:
            self._open()
            (directory / "head").touch(0o644)
            self._head = (directory / "head").open("r+b", buffering=0)
        except BaseException:
            self._close_db()
            self._lock.release()
            raise

    def _open(self) -> None:
        # Given a folder with no CURRENT file, RocksDB would start afresh and delete the data files as strays.
        options = _options()
        options.create_if_missing(not any(file.suffix in _DATA_SUFFIXES for file in self._path.iterdir()))
        with self._errors():
            self._db = rocksdict.Rdict(str(self._path), options, {"default": options})
        self._check(self.head())
        if self.get(keys.LAYOUT) is None:
            self.write({keys.LAYOUT: keys.LAYOUT_VERSION})
            for folder in (self.directory, self.directory.resolve().parent):
                with suppress(PermissionError):
                    sync_folder(folder)

    def reopen(self) -> None:
        """RocksDB takes no more writes after one has failed."""
        self._close_db()
        self._open()

    def write(self, changes: dict[bytes, bytes | None]) -> None:
        """Applies all the changes or none, and returns once they are on disk. None deletes a key."""
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value in changes.items():
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        with self._errors():
            self._db.write(batch, self._synced)

    def note(self, head: Head) -> None:
        # The commit stands even if a full disk refuses the note.
        with suppress(OSError):
            self._head.seek(0)
            self._head.write(b"%020d %020d\n" % head)

    def close(self) -> None:
        self._close_db()
        self._head.close()
        self._lock.release()

    def _close_db(self) -> None:
        # Closing only moves what is already durable from the log into tables, so its failure loses nothing.
        with suppress(Exception):
            self._db.close()


class ReadOnlyStore(Store):
    """The store as it was when opened. It takes no lock and changes no file."""

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        if not self._path.is_dir():
            raise AveError(f"{directory} holds no journal")
        for tries_left in reversed(range(_OPEN_TRIES)):
            # A writer that moves data between files meanwhile could leave a gap in what this sees.
            head, before = self.head(), self._layout()
            try:
                self._open(before)
                self._check(head)
            except AveError:
                self.close()
                if not tries_left or self._layout() == before:
                    raise
            else:
                if self._layout() == before:
                    return
                self.close()
            time.sleep(0.05)
        raise AveError(f"{directory} changes too quickly to be read; try again")

    def _layout(self) -> dict[str, int]:
        """The data files, and the size of RocksDB's list of them."""
        layout = {}
        for name in os.listdir(self._path):
            if name.endswith(_DATA_SUFFIXES) or name.startswith(("CURRENT", "IDENTITY", "MANIFEST")):
                with suppress(FileNotFoundError):
                    layout[name] = (self._path / name).stat().st_size if name.startswith("MANIFEST") else 0
        return layout

    def _open(self, names: dict[str, int]) -> None:
        # rocksdict writes a settings file into any folder that it opens, so it is given a folder of links.
        self._links = tempfile.TemporaryDirectory(prefix="ave-reader-")
        for name in names:
            Path(self._links.name, name).symlink_to(self._path.resolve() / name)
        options = _options()
        options.create_if_missing(False)
        with self._errors():
            access = rocksdict.AccessType.read_only(False)
            self._db = rocksdict.Rdict(self._links.name, options, {"default": options}, access)

    def _explained(self, error: Exception) -> Exception:
        if type(error) is Exception:
            error = Exception(str(error).replace(self._links.name, str(self._path)))
        return super()._explained(error)

    def close(self) -> None:
        with suppress(Exception):
            self._db.close()
        self._links.cleanup()


def _options() -> rocksdict.Options:
    tables = rocksdict.BlockBasedOptions()
    # Most history lookups are for ids that are new.
    tables.set_bloom_filter(10, False)
    tables.set_block_cache(rocksdict.Cache(8 * _MIB))
    tables.set_cache_index_and_filter_blocks(True)
    tables.set_index_type(rocksdict.BlockBasedIndexType.two_level_index_search())
    tables.set_partition_filters(True)
    options = rocksdict.Options(raw_mode=True)
    options.set_block_based_table_factory(tables)
    options.set_write_buffer_size(16 * _MIB)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    # Frames and records never change, so large ones go to blob files, which compaction does not rewrite.
    options.set_enable_blob_files(True)
    options.set_min_blob_size(16 * 1024)
    options.set_blob_compression_type(rocksdict.DBCompressionType.lz4())
    # The default drops everything after a damaged spot in the log, without a word.
    options.set_wal_recovery_mode(rocksdict.DBRecoveryMode.tolerate_corrupted_tail_records())
    options.set_keep_log_file_num(2)
    return options
