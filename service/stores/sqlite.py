"""A store in one SQLite file: one connection on one thread, one transaction for each batch.

It keeps a rollback journal, not a write-ahead log. That takes more syncs, but after each commit
the file is whole by itself, so a copy of it lacks nothing. Nor are there checkpoints, in which two
processes can race before SQLite 3.51.3.
"""

import asyncio
import copy
import shutil
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TypeVar

import orjson

from ..errors import BoneError, Invalid, Unavailable
from .base import LAST_CHARACTER, RANKS, REVISION, Fields, Read, Write, folded

T = TypeVar("T")

_SCHEMA = """
PRAGMA journal_mode = TRUNCATE;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
CREATE TABLE IF NOT EXISTS series (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS fields (series TEXT, name TEXT, value BLOB, PRIMARY KEY (series, name));
CREATE TABLE IF NOT EXISTS probe (value BLOB);
"""
_STATIONS = """
CREATE {0} TABLE IF NOT EXISTS stations (name TEXT PRIMARY KEY, label, stale) WITHOUT ROWID;
CREATE {0} TABLE IF NOT EXISTS weather (series, name, value BLOB, PRIMARY KEY (series, name));
"""
# In queries, `$list` and `$fields` are the two tables of the series, or those of the stations.
_SELECT_ALL = "SELECT name, CAST(value AS BLOB) FROM $fields WHERE series = ?"
_SELECT_SOME = f"{_SELECT_ALL} AND name IN (SELECT value FROM json_each(?))"
_PUT = """INSERT INTO $fields VALUES (?, ?, ?)
ON CONFLICT (series, name) DO UPDATE SET value = excluded.value"""
_LIST = """INSERT INTO $list (name, label) VALUES (?, ?)
ON CONFLICT (name) DO UPDATE SET label = excluded.label"""
_STILL_WRITABLE = 1  # second after a write. Anyone may ping, and each probe syncs the disk.


class SQLiteStore:
    """`mode` is SQLite's: read only; read and write; or those, and create what is missing."""

    def __init__(self, path: Path, mode: Literal["ro", "rw", "rwc"] = "rwc") -> None:
        self._written_at = -float("inf")
        self._refused_bytes = 0
        self._tables = "series", "fields"
        self._recovered: TemporaryDirectory[str] | None = None
        try:
            path = path.resolve()
            if mode == "rwc":
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            how = "immutable=1" if mode == "ro" and _is_closed_wal(path) else f"mode={mode}"
            self._path = path
            self._db = _connect(path, how)
            if mode == "ro" and _awaits_rollback(self._db):
                self._open_recovered_copy()
            self._db.executescript(_SCHEMA if mode == "rwc" else "SELECT name FROM series LIMIT 1")
            if mode == "rwc":
                self._add_indexes()
            if not self._db.execute("PRAGMA table_info(weather)").fetchone():
                # A file that is only read, and is from before there were stations, has none.
                self._db.executescript(_STATIONS.format("" if mode == "rwc" else "TEMP"))
        except (OSError, sqlite3.Error) as error:
            is_damaged = type(error) is sqlite3.DatabaseError
            remedy = (
                "It is damaged, or no store" if is_damaged else "Check the path and its permissions"
            )
            raise Invalid(f"Cannot open {path} as a store: {error}. {remedy}.") from error
        self._thread = ThreadPoolExecutor(1, "sqlite")

    @property
    def stations(self) -> "SQLiteStore":
        other = copy.copy(self)
        other._tables = "stations", "weather"
        return other

    async def read(self, reads: Sequence[Read]) -> Sequence[Fields | BoneError]:
        return await self._transact(lambda: [self._read(*read) for read in reads])

    async def commit(self, writes: Sequence[Write]) -> Sequence[bool | BoneError]:
        try:
            done = await self._transact(lambda: list(map(self._write, writes)), "IMMEDIATE")
        except Unavailable:
            self._written_at = -float("inf")
            self._refused_bytes = sum(len(v) for write in writes for v in write.put.values())
            raise
        self._written_at = time.monotonic()
        self._refused_bytes = 0
        return done

    async def delete(self, series: str) -> bool:
        def delete() -> bool:
            self._db.execute(self._own("DELETE FROM $fields WHERE series = ?"), [series])
            return (
                self._db.execute(self._own("DELETE FROM $list WHERE name = ?"), [series]).rowcount
                > 0
            )

        return await self._transact(delete, "IMMEDIATE")

    async def names(self, after: str, limit: int, prefix: str = "", text: str = "") -> list[str]:
        where, arguments = _matching(after, prefix, text)
        query = f"SELECT name FROM $list WHERE {where} ORDER BY name LIMIT ?"
        return await self._column(query, *arguments, limit)

    async def count(self, prefix: str = "", text: str = "") -> int:
        where, arguments = _matching("", prefix, text)
        # Without a condition, SQLite counts whole pages at once.
        query = "SELECT count(*) FROM $list" + (f" WHERE {where}" if prefix or text else "")
        counts: list[int] = await self._column(query, *(arguments if prefix or text else ()))
        return counts[0]

    async def users(self, station: str) -> list[str]:
        return await self._column("SELECT name FROM $list WHERE station = ? ORDER BY name", station)

    async def leaders(self, rank: str, threshold: float, limit: int) -> tuple[int, list[str]]:
        counts: list[int]
        counts = await self._column(f"SELECT count(*) FROM $list WHERE {rank} >= ?", threshold)
        query = f"SELECT name FROM $list ORDER BY {rank} DESC, name DESC LIMIT ?"
        return counts[0], await self._column(query, limit)

    async def scoring(self, rank: str, threshold: float) -> list[str]:
        query = f"SELECT name FROM $list WHERE {rank} >= ? ORDER BY {rank} DESC, name DESC"
        return await self._column(query, threshold)

    async def ping(self) -> None:
        """It writes as much as the last commit that failed: a full disk may still take a little."""

        def probe() -> None:
            if time.monotonic() - self._written_at > _STILL_WRITABLE:
                for change in ("INSERT INTO probe VALUES (zeroblob(:size))", "DELETE FROM probe"):
                    self._db.execute(change, {"size": self._refused_bytes})
                self._written_at = time.monotonic()
                self._refused_bytes = 0

        await self._run(probe)

    async def restarted(self) -> bool:
        return False

    async def check(self) -> None:
        """Refuse a file that is damaged, as one is that was copied during a write."""
        finding = await self._run(self._damage)
        if finding:
            raise Invalid(
                f"The file is damaged, or was copied while it changed: {finding}. Make it "
                "again with `bone export`."
            )

    async def risks(self) -> list[str]:
        return []

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._db.close))
        self._thread.shutdown()
        if self._recovered:
            self._recovered.cleanup()

    def _open_recovered_copy(self) -> None:
        """Undoing a crashed write changes the file, which may be the only one, or read-only."""
        self._db.close()
        self._recovered = TemporaryDirectory()
        recovered = Path(self._recovered.name, self._path.name)
        for suffix in ("-journal", ""):
            shutil.copyfile(f"{self._path}{suffix}", f"{recovered}{suffix}")
        self._path = recovered
        self._db = _connect(recovered, "mode=rw")

    def _damage(self) -> str | None:
        """It takes no lock, which would hold up a service's commits until the whole file is read.

        So a commit meanwhile can look like damage. But such a file is a live store, and no copy.
        """
        if self._db.execute("PRAGMA journal_mode").fetchone() == ("wal",):
            return _first_damage(self._db)  # here a reader holds up no writer
        version = self._db.execute("PRAGMA data_version").fetchone()
        with closing(_connect(self._path, "immutable=1")) as unlocked:
            finding = _first_damage(unlocked)
        is_live = self._db.execute("PRAGMA data_version").fetchone() != version
        return None if is_live else finding

    def _add_indexes(self) -> None:
        """The label, the station and the ranks. A store of an earlier version lacks some."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            known = {row[1] for row in self._db.execute("PRAGMA table_info(series)")}
            for column in ("label", "station"):
                if column not in known:
                    self._db.execute(f"ALTER TABLE series ADD COLUMN {column}")
            self._db.execute("CREATE INDEX IF NOT EXISTS by_station ON series (station)")
            for rank in RANKS:
                if rank not in known:
                    self._db.execute(f"ALTER TABLE series ADD COLUMN {rank} DEFAULT 0")
                self._db.execute(f"CREATE INDEX IF NOT EXISTS by_{rank} ON series ({rank})")

    def _own(self, query: str) -> str:
        return query.replace("$list", self._tables[0]).replace("$fields", self._tables[1])

    def _read(self, series: str, fields: Sequence[str] | None) -> Fields:
        if fields is None:
            return dict(self._db.execute(self._own(_SELECT_ALL), [series]))
        names = orjson.dumps([REVISION, *fields]).decode()
        return dict(self._db.execute(self._own(_SELECT_SOME), [series, names]))

    def _write(self, write: Write) -> bool:
        series = write.series
        if self._read(series, ()).get(REVISION, b"") != write.expected:
            return False
        put = {**write.put, REVISION: write.revision}
        self._db.executemany(
            self._own(_PUT), [(series, name, value) for name, value in put.items()]
        )
        self._db.executemany(
            self._own("DELETE FROM $fields WHERE series = ? AND name = ?"),
            [(series, name) for name in write.drop],
        )
        if write.label is not None:
            self._db.execute(self._own(_LIST), [series, write.label])
        if write.station is not None:
            query = self._own("UPDATE $list SET station = ? WHERE name = ?")
            self._db.execute(query, [write.station, series])
        if ranks := ", ".join(f"{rank} = ?" for rank in write.scores):
            query = f"UPDATE $list SET {ranks} WHERE name = ?"
            self._db.execute(self._own(query), [*write.scores.values(), series])
        return True

    async def _column(self, query: str, *arguments: object) -> list[T]:
        return await self._transact(
            lambda: [row[0] for row in self._db.execute(self._own(query), arguments)]
        )

    async def _transact(self, work: Callable[[], T], mode: str = "DEFERRED") -> T:
        def transact() -> T:
            with self._db:
                self._db.execute(f"BEGIN {mode}")
                return work()

        return await self._run(transact)

    async def _run(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except sqlite3.Error as error:
            raise Unavailable(
                f"SQLite failed: {error}. Check the disk of the data folder, and try again."
            ) from error


def _connect(path: Path, how: str) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?{how}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)


def _awaits_rollback(db: sqlite3.Connection) -> bool:
    """Whether a writer crashed in the middle of a commit, which a reader may not undo."""
    try:
        db.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_READONLY_ROLLBACK
    return False


def _first_damage(db: sqlite3.Connection) -> str | None:
    try:
        [(finding,)] = db.execute("PRAGMA integrity_check(1)").fetchall()
    except sqlite3.DatabaseError as error:
        return str(error)
    return None if finding == "ok" else str(finding)


def _matching(after: str, prefix: str, text: str) -> tuple[str, list[str]]:
    words = folded(text).split()
    where = f"name {'>=' if prefix > after else '>'} ? AND name < ?"
    where += " AND instr(coalesce(label, lower(name)), ?)" * len(words)
    return where, [max(prefix, after), prefix + LAST_CHARACTER, *words]


def _is_closed_wal(path: Path) -> bool:
    """Exports of formats 1 and 3 are such files. Opened plainly, they need a folder to write in."""
    with path.open("rb") as file:
        return file.read(20)[18:] == b"\2\2" and not Path(f"{path}-wal").exists()
