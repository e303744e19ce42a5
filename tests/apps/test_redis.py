# SPDX-License-Identifier: MIT
"""Redis under `morsel run --heap`. A stock server reads what its children have written."""

import contextlib
import json
import random
import signal

import pytest
import redis
from machine import BUILD, MIB, MORSEL, PAGE, TIMEOUT, counter, run, serving, wait_until

PROGRAMS = BUILD / "apps/bin"
KEYS, VALUE = 4000, 6000


@contextlib.contextmanager
def server(directory, *options, launcher=()):
    directory.mkdir(exist_ok=True)
    socket = directory / "socket"
    client = redis.Redis(unix_socket_path=str(socket), socket_timeout=TIMEOUT)

    def is_ready():
        with contextlib.suppress(redis.ConnectionError):
            return client.ping()

    command = [PROGRAMS / "redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
    command += ["--enable-debug-command", "yes", "--dir", directory, *options]
    with serving(*launcher, *command, is_ready=is_ready, stop=signal.SIGTERM), client:
        yield client


@pytest.fixture
def ours(tmp_path):
    """A full server, whose children take a second or more over its keys."""
    options = ["--rdb-key-save-delay", "500", "--port", "6379", "--bind", "127.0.0.1"]
    with server(tmp_path / "ours", *options, launcher=[MORSEL, "run", "--heap"]) as client:
        client.execute_command("DEBUG POPULATE", KEYS, "key", VALUE)
        write(client, random.Random(0))
        assert counter("frames") * PAGE > KEYS * VALUE
        yield client


def write(client, chance):
    """Overwrite, change in place, delete, and give memory back to the kernel."""
    with client.pipeline(transaction=False) as batch:
        for _ in range(50):
            batch.set(f"key:{chance.randrange(KEYS)}", chance.randbytes(chance.randrange(VALUE)))
            batch.setrange(f"key:{chance.randrange(KEYS)}", 100, chance.randbytes(8))
            batch.hincrby("counts", chance.randrange(1000))
        batch.delete(f"key:{chance.randrange(KEYS)}").memory_purge().execute()


def write_while(client, is_busy):
    """Some of the writes must meet a child that has a heap of its own."""
    chance, heaps = random.Random(1), []
    while is_busy():
        write(client, chance)
        heaps.append(counter("heaps"))
    assert sum(count > 1 for count in heaps) > 1


def digest(client):
    return client.execute_command("DEBUG DIGEST")


def test_a_save_holds_the_state_at_the_fork(ours, tmp_path):
    # The write follows the fork at once, before the child has read anything.
    batch = ours.pipeline(transaction=False).execute_command("DEBUG DIGEST")
    at_fork, *_ = batch.bgsave().setrange("key:0", 0, "too late").execute()
    write_while(ours, lambda: ours.info()["rdb_bgsave_in_progress"])
    assert ours.info()["rdb_last_bgsave_status"] == "ok"
    assert digest(ours) != at_fork

    assert "RDB looks OK" in run(PROGRAMS / "redis-check-rdb", tmp_path / "ours/dump.rdb").stdout
    with server(tmp_path / "stock", "--dir", tmp_path / "ours") as stock:
        assert digest(stock) == at_fork


def test_a_save_reports_its_copies(ours):
    # The child discards what it has saved, so it never holds all the copies at once.
    batch = ours.pipeline(transaction=False).bgsave()
    for key in range(KEYS):
        batch.setrange(f"key:{key}", 0, "new")
    batch.execute()
    wait_until(lambda: not ours.info()["rdb_bgsave_in_progress"])
    assert KEYS * PAGE // 8 < ours.info()["rdb_last_cow_size"] < 2 * KEYS * VALUE


def test_the_command_shows_the_heap(ours):
    pid = ours.info()["process_id"]
    assert "of a heap" in run(MORSEL, "ls", "--pid", str(pid)).stderr
    sample = json.loads(run(MORSEL, "top", "--json", "--count", "1").stdout)
    assert pid in [mapper["pid"] for mapper in sample["mappers"]]


def test_an_aof_rewrite_loses_nothing(ours, tmp_path):
    ours.config_set("appendonly", "yes")
    write_while(ours, lambda: ours.info()["aof_rewrite_in_progress"])
    ours.bgrewriteaof()
    write_while(ours, lambda: ours.info()["aof_rewrite_in_progress"])
    assert (ours.info()["aof_rewrites"], ours.info()["aof_last_bgrewrite_status"]) == (2, "ok")
    ours.config_set("appendonly", "no")

    with server(tmp_path / "stock", "--dir", tmp_path / "ours", "--appendonly", "yes") as stock:
        assert digest(stock) == digest(ours)


def test_a_replica_gets_everything(ours, tmp_path):
    ours.config_set("repl-diskless-sync-delay", 0)
    with server(tmp_path / "replica", "--replicaof", "127.0.0.1", "6379") as replica:
        write_while(ours, lambda: replica.info()["master_link_status"] != "up")
        wait_until(lambda: ours.wait(1, 1000) == 1)
        assert ours.info()["sync_full"] == 1
        assert digest(replica) == digest(ours)


def test_info_memory_follows_the_data(ours):
    def resident_beyond_the_data():
        """The server reads its RSS ten times a second."""
        memory = ours.info("memory")
        return memory["used_memory_rss"] - memory["used_memory"]

    def check():
        wait_until(lambda: 0 < resident_beyond_the_data() < 24 * MIB, seconds=20)

    ours.execute_command("DEBUG POPULATE", 64, "large", MIB - PAGE)
    check()
    ours.bgsave()
    write_while(ours, lambda: ours.info()["rdb_bgsave_in_progress"])
    check()
    ours.flushall()
    ours.memory_purge()
    check()
