"""Real servers for tests and benchmarks, each on a free port of the loopback interface."""

import getpass
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import httpx
import pytest
import redis
import trustme

COMPILATION_CACHE = os.environ.get(
    "JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parents[1] / ".jax_cache")
)

BONE = Path(sys.executable).with_name("bone")

# As deployed: see docs/operations.md.
_LEAN = ('save ""', "rdbcompression no", "auto-aof-rewrite-min-size 1gb")
_REDIS = ("appendonly yes", "appendfsync always", *_LEAN)
_KVROCKS = ("dir .", "rocksdb.write_options.sync yes", "txn-context-enabled yes")
_CONDA_FORGE = ("docker-compose", "kustomize", "kvrocks")  # which Debian lacks


def require(program: str, package: str | None = None) -> str:
    """The path of a program. Without it the test is skipped, or under CI fails."""
    own = [str(Path(sys.prefix, folder)) for folder in ("bin", "tools/bin")]
    search = os.pathsep.join([*own, os.environ.get("PATH", ""), "/usr/sbin"])
    if path := shutil.which(program, path=search):
        return path
    install = f"apt-get install {package or program}"
    if program in _CONDA_FORGE:
        install = f"micromamba create -y -p .venv/tools -c conda-forge {' '.join(_CONDA_FORGE)}"
    message = f"{program} is missing. Install it with: {install}"
    if os.environ.get("CI"):
        pytest.fail(message)
    pytest.skip(message)


def free_port() -> int:
    """Below the ports that clients are given, one of which could take it before the server does."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 10_000 + secrets.randbelow(22_000)))
            return probe.getsockname()[1]


def wait_for(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while True:
        with suppress(OSError, httpx.TransportError, redis.RedisError):
            if condition():
                return
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)


class Process:
    """A server that can be killed and started again, on the same port and folder."""

    def __init__(self, folder: Path, command: Sequence[object], env: dict | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.command = [str(part) for part in command]
        self.env = env

    def is_ready(self) -> bool:
        raise NotImplementedError

    def start(self, wait: bool = True) -> Self:
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.env, stdout=log, stderr=log
            )
        return self.wait_until_ready() if wait else self

    def wait_until_ready(self) -> Self:
        def ready() -> bool:
            if self.process.poll() is not None:
                raise RuntimeError(f"{self.command[0]} exited:\n{self.log}")
            return self.is_ready()

        try:
            wait_for(ready, self.command[0], 300)
        except BaseException as error:
            self.kill()
            error.add_note(self.log[-5000:])
            raise
        return self

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()


class Redis(Process):
    """redis-server, which syncs every write unless later `config` lines say otherwise.

    The variable REDIS_SERVER names another program to run: valkey-server or kvrocks.
    """

    def __init__(self, folder: Path, *config: str, sentinel: bool = False) -> None:
        program = require(os.environ.get("REDIS_SERVER", "redis-server"))
        self.is_kvrocks = program.endswith("kvrocks")
        if self.is_kvrocks and (config or sentinel):
            pytest.skip("Kvrocks has other settings than Redis")
        flags = ["-c"] * self.is_kvrocks + ["redis.conf"] + ["--sentinel"] * sentinel
        super().__init__(folder, [program, *flags])
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        durable = _KVROCKS if self.is_kvrocks else () if sentinel else _REDIS
        lines = [f"port {self.port}", "bind 127.0.0.1", *durable, *config]
        (folder / "redis.conf").write_text("\n".join(lines) + "\n")

    def call(self, *command: object) -> object:
        """The raw reply to one command."""
        with redis.Redis.from_url(self.url, protocol=2) as client:
            client.response_callbacks.clear()
            return client.execute_command(*command)

    def is_ready(self) -> bool:
        try:
            return self.call("PING") == b"PONG"
        except redis.AuthenticationError:
            return True

    def is_primary(self) -> bool:
        return self.call("ROLE")[0] == b"master"

    def is_in_sync(self) -> bool:
        return self.is_primary() or self.call("ROLE")[3] == b"connected"


class Service(Process):
    """`bone serve`. Keywords are settings, given as BONE_* variables; the store is in `folder`."""

    def __init__(self, folder: Path, *flags: str, program: Path = BONE, **settings: object) -> None:
        self.port = free_port()
        self.url = f"{'https' if 'tls_cert' in settings else 'http'}://127.0.0.1:{self.port}"
        command = [program, "serve", "--port", self.port, *flags]
        super().__init__(folder, command, environment(**{"data_dir": folder, **settings}))

    def is_ready(self) -> bool:
        return httpx.get(f"{self.url}/readyz", verify=False).is_success


class Mosquitto(Process):
    """As docs/mqtt.md sets it up. Later `config` lines may ask for a password or TLS."""

    def __init__(self, folder: Path, *config: str) -> None:
        super().__init__(folder, [require("mosquitto"), "-c", "mosquitto.conf"])
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        lines = [f"user {getpass.getuser()}", "persistence true", "max_queued_messages 1000000"]
        lines += ["queue_qos0_messages true"]
        lines += [f"listener {self.port} 127.0.0.1", *(config or ["allow_anonymous true"])]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def is_ready(self) -> bool:
        with socket.create_connection(("127.0.0.1", self.port)):
            return True


class Bridge(Process):
    """`bone bridge`. Keywords are BONE_* variables."""

    def __init__(self, folder: Path, *arguments: object, **variables: object) -> None:
        super().__init__(folder, [BONE, "bridge", *arguments], environment(**variables))

    def is_ready(self) -> bool:
        return '"subscribed"' in self.log


def certificates(folder: Path) -> tuple[Path, dict[str, Path]]:
    """A private authority's file, and the settings of a server that it vouches for."""
    authority = trustme.CA()
    server = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    server.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    server.private_key_pem.write_to_path(folder / "key.pem")
    return folder / "ca.pem", {"tls_cert": folder / "cert.pem", "tls_key": folder / "key.pem"}


def environment(**settings: object) -> dict[str, str]:
    """This process's environment, with no BONE_* variables but these and the weather's stand-in."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("BONE_") or name.startswith("BONE_WEATHER_")
    }
    own = {f"BONE_{name.upper()}": str(value) for name, value in settings.items()}
    return inherited | own | {"JAX_COMPILATION_CACHE_DIR": COMPILATION_CACHE}


_REPLICATION = ("repl-diskless-sync-delay 0", "repl-ping-replica-period 1")


@contextmanager
def sentinel_set(folder: Path) -> Iterator[tuple[str, list[Redis]]]:
    """A primary, two replicas and three Sentinels: their URL, and the three that hold data."""
    with ExitStack() as stack:
        primary = stack.enter_context(Redis(folder / "0", *_REPLICATION))
        follow = f"replicaof 127.0.0.1 {primary.port}"
        replicas = [stack.enter_context(Redis(folder / n, follow, *_REPLICATION)) for n in "12"]
        wait_for(lambda: all(replica.is_in_sync() for replica in replicas), "replication")
        watch = [
            f"sentinel monitor meters 127.0.0.1 {primary.port} 2",
            "sentinel down-after-milliseconds meters 1000",
            "sentinel failover-timeout meters 3000",
        ]
        sentinels = [stack.enter_context(Redis(folder / n, *watch, sentinel=True)) for n in "abc"]
        for kind in ("SENTINELS", "REPLICAS"):
            wait_for(
                lambda k=kind: all(len(s.call("SENTINEL", k, "meters")) == 2 for s in sentinels),
                "the Sentinels to meet",
            )
        hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in sentinels)
        yield f"redis+sentinel://{hosts}/meters", [primary, *replicas]


@contextmanager
def cluster(folder: Path) -> Iterator[tuple[str, list[Redis]]]:
    """Three shards with a replica each: their URL, and the six nodes."""
    config = ["cluster-enabled yes", "cluster-node-timeout 1500", *_REPLICATION]
    with ExitStack() as stack:
        nodes = [
            stack.enter_context(Redis(folder / n, f"cluster-port {free_port()}", *config))
            for n in "012345"
        ]
        shards = [(0, 5460), (5461, 10922), (10923, 16383)]
        for node, slots in zip(nodes, shards, strict=False):
            node.call("CLUSTER", "ADDSLOTSRANGE", *slots)
        bus = nodes[0].call("CONFIG", "GET", "cluster-port")[1]
        for node in nodes[1:]:
            node.call("CLUSTER", "MEET", "127.0.0.1", nodes[0].port, bus)
        for primary, replica in zip(nodes[:3], nodes[3:], strict=True):
            follow = ("CLUSTER", "REPLICATE", primary.call("CLUSTER", "MYID"))
            wait_for(lambda r=replica, f=follow: r.call(*f), "the nodes to meet")

        def formed(node: Redis) -> bool:
            known = node.call("CLUSTER", "NODES").count(b"slave") == 3
            return known and node.is_in_sync() and b"state:ok" in node.call("CLUSTER", "INFO")

        wait_for(lambda: all(map(formed, nodes)), "the cluster to form")
        yield "redis+cluster://" + ",".join(f"127.0.0.1:{node.port}" for node in nodes), nodes


def move_slot(nodes: Sequence[Redis], slot: int) -> None:
    """Reshard one slot to another primary, key by key, as `redis-cli --cluster reshard` does."""
    primaries = [node for node in nodes if node.is_primary()]
    [port] = [own[2][1] for own in nodes[0].call("CLUSTER", "SLOTS") if own[0] <= slot <= own[1]]
    source, target = sorted(primaries, key=lambda node: node.port != port)[:2]
    target_id = target.call("CLUSTER", "MYID")
    target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.call("CLUSTER", "MYID"))
    source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
    while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 2):
        source.call("MIGRATE", "127.0.0.1", target.port, "", 0, 60_000, "KEYS", *keys)
    for node in dict.fromkeys([target, source, *primaries]):
        node.call("CLUSTER", "SETSLOT", slot, "NODE", target_id)
    wait_for(
        lambda: len({repr(sorted(s[:2] for s in n.call("CLUSTER", "SLOTS"))) for n in nodes}) == 1,
        "the nodes to agree",
    )


def slots_in_use(nodes: Sequence[Redis]) -> list[int]:
    keys = [key for node in nodes if node.is_primary() for key in node.call("KEYS", "*:series:*")]
    return sorted({redis.crc.key_slot(key) for key in keys})
