# SPDX-License-Identifier: MIT
"""Handles, on their way to and from other processes."""

import errno
import multiprocessing
import os
import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.reduction import ForkingPickler

import morselfs
import pytest
import support
from morselfs import Rights
from support import PAGE, PATIENCE, fails, held


@pytest.fixture(scope="module", params=["fork", "spawn"])
def context(request):
    return multiprocessing.get_context(request.param)


@pytest.fixture(scope="module")
def call(context):
    """Run a function in a pool's worker, which is older than any morsel it gets."""
    with context.Pool(1) as pool:
        yield lambda function, *args: pool.apply_async(function, args).get(PATIENCE)


# A forked worker or a traceback may outlast a test, so closing is left to the collector.
@pytest.fixture
def m():
    return morselfs.create(16 * PAGE)


def test_process_and_queues(context, m):
    inbox, outbox = context.Queue(), context.Queue()
    view = m.map()
    worker = context.Process(target=support.relay, args=(m, inbox, outbox), daemon=True)
    worker.start()
    inbox.put(m)
    assert outbox.get(timeout=PATIENCE).map() == b"from the worker"
    worker.join(PATIENCE)
    assert (worker.exitcode, view[:3]) == (0, b"\1\1\0")


def test_join_before_get(context):
    """The worker has gone by the time that its message is loaded."""
    outbox = context.Queue()
    worker = context.Process(target=support.send, args=(outbox,), daemon=True)
    worker.start()
    worker.join(PATIENCE)
    assert worker.exitcode == 0
    worker.close()
    morsel, segment = outbox.get(timeout=PATIENCE)
    assert (morsel.map(), segment.buf) == (b"morsel", b"\7")
    segment.unlink()


def test_fork_server():
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        assert pool.apply_async(support.make, (b"ab",)).get(PATIENCE).map() == b"ab"


def test_executor(context, m):
    with ProcessPoolExecutor(1, context) as executor:
        list(executor.map(support.stamp, [m, m], [0, 2], timeout=PATIENCE))
    assert m.map()[:3] == b"\1\0\1"


def test_pool_passes_arrays_both_ways(call, m):
    array = m.array((3, 4), "int16")
    back = call(support.fill, array[::-2, 1::2], 7)
    back[0, 0] = 8
    assert array.tolist() == [[0, 7, 0, 7], [0, 0, 0, 0], [0, 8, 0, 7]]


def test_pool_returns_a_morsel(call):
    assert call(support.make, b"made there").map() == b"made there"


def test_pool_passes_a_segment(call):
    segment = morselfs.SharedMemory(create=True, size=1)
    assert call(support.stamp_segment, segment) == segment.name
    assert segment.buf[0] == 1
    segment.unlink()


def test_read_only_is_not_widened(call, m):
    reader = m.read_only()
    assert call(support.try_writing, reader) == (reader.rights, [])
    assert not call(support.can_become_writable, m.array(writable=False))
    assert call(support.can_become_writable, m.array())


def test_grant_is_not_widened(call, m, needs_module):
    with needs_module():
        grant = m.grant(Rights.READ, PAGE, PAGE)
        assert call(support.try_writing, grant) == (Rights.READ, [])
        with fails(errno.EINVAL, f"between {PAGE} and {2 * PAGE}"):
            call(morselfs.Morsel.map, grant, 0)
        call(support.fill, m.grant(Rights.READ | Rights.WRITE, PAGE, PAGE).array()[1:], 7)
        assert m.map()[PAGE : PAGE + 2] == b"\0\7"
        m.revoke(grant)
        with fails(errno.EKEYREVOKED):
            call(morselfs.Morsel.map, grant)


def test_message_keeps_the_morsel_until_it_is_loaded():
    with support.make(b"in flight") as m:
        message, left = bytes(ForkingPickler.dumps(m)), held(m)
    with pickle.loads(message) as loaded:
        assert loaded.map() == b"in flight"
        assert not os.get_inheritable(loaded.fileno())
    with fails(errno.ESTALE):
        pickle.loads(message)
    assert not left()


def test_plain_pickle_lasts_while_the_morsel_is_open():
    with support.make(b"ab") as m:
        handle = pickle.dumps(m)
        assert pickle.loads(handle).map() == pickle.loads(handle).map() == b"ab"
    with fails(errno.ESTALE, "has closed it or exited"):
        pickle.loads(handle)


def test_sender_has_exited(m):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as executor:
        handle = executor.submit(pickle.dumps, m).result(PATIENCE)
    with fails(errno.ESTALE, "has closed it or exited"):
        pickle.loads(handle)
