"""Redis as it is run in production: replicated, sharded, and behind TLS."""

import asyncio
import select
import socket
import socketserver
import subprocess
import threading
from contextlib import nullcontext, suppress
from itertools import pairwise

import pytest

from bone_service.errors import Unavailable
from bone_service.stores.base import Write
from bone_service.stores.redis import RedisStore
from tests import servers
from tests.service.support import counts, in_process, rows


@pytest.mark.parametrize("failure", ["killed", "hung"])
@pytest.mark.parametrize("topology", [servers.sentinel_set, servers.cluster])
def test_a_failover_loses_no_acknowledged_reading(tmp_path, api, name, topology, failure):
    meters = [rows(f"{name}-{n}", 6, seed=n) for n in range(24)]
    hours = [list(hour) for hour in zip(*meters, strict=True)]
    # After a failover a shard of this Cluster has no replica left to wait for.
    replicas_left = int(topology is servers.sentinel_set)
    with (
        topology(tmp_path) as (url, nodes),
        in_process(redis_url=url, redis_timeout=1, redis_wait_replicas=replicas_left + 1) as before,
        in_process(redis_url=url, redis_timeout=1, redis_wait_replicas=replicas_left) as after,
    ):
        # A replica may stall or resynchronise at any time, and a write then gets 503.
        before.patient = after.patient = True
        for hour in hours[:3]:
            before.update(hour)
        assert after.get("/series")["total"] == 24
        assert all(node.call("DBSIZE") for node in nodes)

        primary = next(node for node in nodes if node.is_primary())
        with primary.paused() if failure == "hung" else nullcontext(primary.kill()):
            after.update(hours[3], 503)
            for hour in hours[3:]:
                after.update(hour)
            for meter in meters:
                api.update(meter)
                after.assert_alike(meter[0]["series"], meter[0]["series"], api)
            # A deletion that was made but not confirmed is 404 when it is sent again.
            servers.wait_for(
                lambda: after.client.delete(f"/series/{name}-0").status_code in (204, 404),
                "the deletion",
            )
            assert after.get("/series")["total"] == 23


def test_a_write_is_not_acknowledged_before_a_replica_has_it(tmp_path):
    batch = rows("a", 1)
    with (
        servers.Redis(tmp_path / "primary", "repl-diskless-sync-delay 0") as primary,
        in_process(redis_url=primary.url, redis_timeout=1, redis_wait_replicas=1) as api,
    ):
        for _attempt in range(2):
            assert "replicas" in api.update(batch, 503)["detail"]
        with servers.Redis(tmp_path / "replica", f"replicaof 127.0.0.1 {primary.port}"):
            servers.wait_for(lambda: api.client.post("/update", json=batch).is_success, "a replica")
            assert counts(api.update(batch)) == {"duplicates": 1}


def test_tls_and_a_password_come_from_the_url(tmp_path):
    key, certificate, port = tmp_path / "key", tmp_path / "certificate", servers.free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [servers.require("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    config = [f"tls-port {port}", f"tls-cert-file {certificate}", f"tls-key-file {key}"]
    url = f"rediss://:p%40ss@127.0.0.1:{port}?ssl_ca_certs={certificate}"
    with (
        servers.Redis(tmp_path, *config, "tls-auth-clients no", "requirepass p@ss"),
        in_process(redis_url=url) as api,
    ):
        assert counts(api.update(rows("a", 3))) == {"applied": 3}


class Endpoint(socketserver.ThreadingTCPServer):
    """One address for a primary, as hosted services give. Open connections keep their server."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.url = port, f"redis://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self.port)) as server, suppress(OSError):
            other = {client: server, server: client}
            while data := (source := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[source].sendall(data)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def test_a_demoted_primary_is_unready_until_the_endpoint_has_moved(tmp_path):
    hours = list(zip(rows("a", 2), rows("b", 2), strict=True))
    with (
        servers.Redis(tmp_path / "old", "repl-diskless-sync-delay 0") as old,
        servers.Redis(tmp_path / "new", f"replicaof 127.0.0.1 {old.port}") as new,
        Endpoint(old.port) as endpoint,
        in_process(redis_url=endpoint.url) as api,
    ):
        api.update(hours[0])
        servers.wait_for(lambda: new.call("DBSIZE") == old.call("DBSIZE"), "replication")
        new.call("REPLICAOF", "NO", "ONE")
        old.call("REPLICAOF", "127.0.0.1", new.port)
        api.update(hours[1], 503)
        api.get("/readyz", 503)
        endpoint.port = new.port
        assert counts(api.update(hours[1])) == {"applied": 2}
        api.get("/readyz")


def test_a_cluster_of_one_shard_works_behind_a_plain_url(tmp_path):
    config = "cluster-enabled yes", f"cluster-port {servers.free_port()}"
    with servers.Redis(tmp_path, *config) as node:
        node.call("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        with in_process(redis_url=node.url) as api:
            assert counts(api.update([rows(f"m{n}", 1)[0] for n in range(9)])) == {"applied": 9}


def test_a_write_is_confirmed_only_by_the_shard_that_has_its_slot(tmp_path):
    async def commit_after_a_move(nodes):
        store = RedisStore(nodes[0].url, prefix="p", timeout=1, wait_replicas=1)
        first, second = (
            Write("m", old, new, {"a": new}, []) for old, new in pairwise([b"", b"1", b"2"])
        )
        while await store.commit([first]) != [True]:  # a plain URL finds the other shards
            await asyncio.sleep(0.1)
        servers.move_slot(nodes, *servers.slots_in_use(nodes))
        [owner] = [n for n in range(3) if nodes[n].call("DBSIZE")]
        with nodes[owner + 3].paused():
            [unconfirmed] = await store.commit([second])
        await store.close()
        return unconfirmed

    with servers.cluster(tmp_path) as (_, nodes):
        # For want of a replica, or of an answer if the client asks the paused node for the slots.
        assert isinstance(asyncio.run(commit_after_a_move(nodes)), Unavailable)
