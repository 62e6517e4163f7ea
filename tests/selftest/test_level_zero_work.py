"""The simulated Level Zero driver: copies, and the queries around them."""

import signal
import struct

import pytest
from level_zero_client import (
    EVENT_BASED,
    Client,
    Reader,
    cell,
    number,
    refusal,
    structure,
)
from pytest import approx

from sim.level_zero import Result

SIZE, SECOND = 64 << 20, 10**9
READ, WRITE = "GPU_MEMORY_BYTE_READ", "GPU_MEMORY_BYTE_WRITE"


class Copier:
    """A queue, a command list and two buffers on an idle B580."""

    def __init__(self, machine, ordinal=0, real_time=False):
        self.box = machine("b580", real_time=real_time)
        self.card = self.box.level_zero[0]
        self.card.idle()
        self.client = Client(self.box)
        self.must, self.call = self.client.must, self.client.call
        self.reader = Reader(self.client, sampling=EVENT_BASED)
        self.place = (self.reader.context, self.reader.device)
        queue = structure(0xE, "5I", ordinal, 0, 0, 2, 0)
        self.queue = self.client.create("zeCommandQueueCreate", *self.place, queue)
        commands = structure(0xF, "2I", ordinal, 0)
        self.list = self.client.create("zeCommandListCreate", *self.place, commands)
        self.source, self.target = self.allocate(), self.allocate()

    def allocate(self):
        context, device = self.place
        wish = structure(0x15, "2I", 0, 0)
        return self.client.create("zeMemAllocDevice", context, wish, SIZE, 64, device)

    def create_pool(self):
        wish, group = structure(4, "2I", 0, 1), self.reader.group.handle
        name = "zetMetricQueryPoolCreate"
        self.pool = self.client.create(name, *self.place, group, wish)
        self.query = self.client.create("zetMetricQueryCreate", self.pool, 0)

    def copy(self, target, source, size=SIZE):
        name = "zeCommandListAppendMemoryCopy"
        self.must(name, self.list, target, source, size, 0, 0, 0)

    def submit(self):
        self.must("zeCommandListClose", self.list)
        lists = cell("P", self.list)
        self.must("zeCommandQueueExecuteCommandLists", self.queue, 1, lists, 0)

    def submit_query(self, event=0):
        self.create_pool()
        self.must("zetCommandListAppendMetricQueryBegin", self.list, self.query)
        self.copy(self.target, self.source)
        end = "zetCommandListAppendMetricQueryEnd"
        self.must(end, self.list, self.query, event, 0, 0)
        self.submit()

    def wait(self, timeout_ns=SECOND):
        return self.call("zeCommandQueueSynchronize", self.queue, timeout_ns)

    def result(self):
        size = cell("N", 0)
        self.must("zetMetricQueryGetData", self.query, size, 0)
        raw = bytearray(number(size, "N"))
        self.must("zetMetricQueryGetData", self.query, size, raw)
        (row,) = self.reader.calculate(raw)
        return row

    def measure(self):
        self.reader.activate()
        self.submit_query()
        assert self.wait() == Result.SUCCESS
        return self.result()

    def destroy_pool(self):
        self.must("zetMetricQueryDestroy", self.query)
        self.must("zetMetricQueryPoolDestroy", self.pool)

    def stream_a_copy(self):
        self.reader.choose("ComputeBasic")
        self.reader.open(1_000_000)
        self.box.advance(0.01)
        self.must("zeCommandListReset", self.list)
        self.copy(self.target, self.source)
        self.submit()
        self.box.advance(0.01)
        return sum(row[READ] for row in self.reader.rows())


def test_a_query_and_the_streamer_count_a_copy(machine):
    copier = Copier(machine)
    row = copier.measure()
    assert (row[READ], row[WRITE]) == approx((SIZE, SIZE), abs=1)
    assert row["GpuTime"] == approx(SIZE / 200, rel=0.02)
    assert row["ReportLost"] == 0
    copier.destroy_pool()
    assert copier.stream_a_copy() == approx(SIZE, abs=1)

    level_zero = copier.box.level_zero
    assert level_zero.unreleased()["Memory"] == 2
    copier.reader.close()
    copier.must("zeCommandListDestroy", copier.list)
    copier.must("zeCommandQueueDestroy", copier.queue)
    for memory in copier.source, copier.target:
        copier.must("zeMemFree", copier.reader.context, memory)
    copier.must("zeContextDestroy", copier.reader.context)
    assert not level_zero.unreleased() and copier.card.copied_bytes == 2 * SIZE


def test_a_wait_in_real_time_lasts_until_the_work_is_done(machine):
    copier = Copier(machine, real_time=True)
    copier.card.copy_bytes_per_second = SIZE / 0.02
    assert copier.measure()["GpuTime"] == approx(0.02 * SECOND, rel=0.001)


@pytest.mark.parametrize("wrong", ["query", "streamer", "time"])
def test_miscounting(machine, wrong):
    copier = Copier(machine)
    copier.card.miscount[wrong] = 0.5
    row = copier.measure()
    copier.destroy_pool()
    shares = {
        "query": row[READ] / SIZE,
        "time": row["GpuTime"] / (SIZE / 200),
        "streamer": copier.stream_a_copy() / SIZE,
    }
    assert shares == approx({**dict.fromkeys(shares, 1), wrong: 0.5}, rel=0.02)


def test_queries_and_the_streamer_exclude_each_other(machine):
    copier = Copier(machine)
    reader, tile = copier.reader, copier.card.tiles[0]
    tile.held = "oa"
    assert refusal(copier.create_pool)[0] == Result.INVALID_ARGUMENT
    tile.held = None
    reader.choose("ComputeBasic")
    assert refusal(copier.create_pool)[0] == Result.INVALID_ARGUMENT
    reader.open()
    reader.choose("ComputeBasic", EVENT_BASED)
    assert refusal(copier.create_pool)[0] == Result.NOT_AVAILABLE
    reader.close()

    copier.measure()
    assert refusal(reader.open)[0] == Result.NOT_AVAILABLE
    copier.destroy_pool()
    other = Reader(Client(copier.box))
    assert refusal(other.open)[0] == Result.UNKNOWN
    copier.must("zetContextActivateMetricGroups", *copier.place, 0, 0)
    other.open()


def test_a_result_needs_finished_work_and_an_active_group(machine):
    copier = Copier(machine)
    copier.submit_query()
    copier.wait()
    assert refusal(copier.result)[0] == Result.UNKNOWN

    copier.reader.activate()
    copier.must("zeCommandListReset", copier.list)
    pool = copier.client.create(
        "zeEventPoolCreate", copier.place[0], structure(0x10, "2I", 1, 1), 0, 0
    )
    event = copier.client.create("zeEventCreate", pool, structure(0x11, "3I", 0, 4, 4))
    copier.submit_query(event)
    assert copier.call("zeEventHostSynchronize", event, 1000) == Result.NOT_READY
    assert refusal(copier.result)[0] == Result.UNKNOWN
    assert copier.call("zeEventHostSynchronize", event, SECOND) == Result.SUCCESS
    assert copier.result()[READ] == approx(SIZE, abs=1)


def test_hung_work_times_out_and_blocks_the_pools_release(machine):
    copier = Copier(machine)
    box = copier.box
    copier.card.work_hangs = True
    copier.submit_query()
    before_ns = box.clock.now_ns
    assert copier.wait(2 * SECOND) == Result.NOT_READY
    assert box.clock.now_ns - before_ns == 2 * SECOND

    copier.must("zetMetricQueryDestroy", copier.query)
    copier.client.begin("zetMetricQueryPoolDestroy", copier.pool)
    box.wait_for(lambda: box.level_zero.calls["zetMetricQueryPoolDestroy"])
    assert box.level_zero.unreleased()["QueryPool"] == 1
    copier.client.kill()
    assert copier.card.tiles[0].stream is None


def test_bytes_really_move(machine):
    copier = Copier(machine)
    wish = structure(0x16, "I", 0)
    host = copier.client.create("zeMemAllocHost", copier.place[0], wish, 64, 64)
    fill = "zeCommandListAppendMemoryFill"
    copier.must(fill, copier.list, copier.source, cell("I", 0xC0FFEE), 4, 64, 0, 0, 0)
    copier.must("zeCommandListAppendBarrier", copier.list, 0, 0, 0)
    copier.copy(host, copier.source, 64)
    copier.submit()
    copier.wait()
    found = bytearray(64)
    copier.call("memmove", found, host, 64)
    assert struct.unpack("16I", found) == (0xC0FFEE,) * 16


def test_misuse_of_work(machine):
    copier = Copier(machine, ordinal=1)
    assert refusal(copier.submit_query)[0] == Result.INVALID_ARGUMENT
    assert refusal(lambda: copier.copy(copier.target + 1, copier.source))
    copier.copy(copier.target, copier.source)
    copier.submit()
    copier.must("zeMemFree", copier.place[0], copier.target)
    violations = copier.box.level_zero.violations
    expected = ["copy engine", "no allocation", "still uses"]
    assert all(a in b for a, b in zip(expected, violations, strict=True))
    violations.clear()


def test_submitting_aborts_without_the_graphics_compiler(machine):
    copier = Copier(machine)
    copier.box.level_zero.graphics_compiler = False
    with pytest.raises(EOFError):
        copier.submit()
    assert copier.client.process.wait() == -signal.SIGABRT
