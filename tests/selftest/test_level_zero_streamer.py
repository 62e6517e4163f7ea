"""The simulated Level Zero driver: the streamer and the calculation."""

import errno
import random
import struct
import sys

import pytest
from level_zero_client import EVENT_BASED, Client, Reader, cell, number, refusal
from pytest import approx

from sim.level_zero import Result
from sim.level_zero_activity import Formula, formula
from sim.level_zero_catalogue import CATALOGUES, EU_STALL

MS = 1_000_000
PERIOD_S = 2**20 / 19.2e6
BYTES = "GPU_MEMORY_BYTE_READ"


def streaming(machine, name="b580", period_ns=100 * MS, notify=1024, **values):
    box = machine(name)
    box.level_zero[box.gpu].set(**{"context_switches": 0, **values})
    reader = Reader(Client(box))
    reader.open(period_ns, notify)
    return box, box.level_zero[box.gpu].tiles[0], reader


def total(rows, name):
    return sum(row[name] for row in rows)


def mean(rows, name):
    return sum(row[name] * row["GpuTime"] for row in rows) / total(rows, "GpuTime")


def test_periods_and_buffers_are_rounded(machine):
    reader = Reader(Client(machine("b580")))
    for asked, granted, capacity in [
        ((0, 0), (104, 113), 130752),
        ((MS // 10, 256), (53248, 227), 262080),
        ((100 * MS, 1024), (54525952, 910), 1048320),
        ((1000 * MS, 1000000), (872415232, 116508), 134217216),
        ((4000 * MS, 3728271), (3489660928, 113), 130752),
    ]:
        assert reader.open(*asked) == granted
        assert (reader.capacity(), reader.capacity(1)) == (capacity, 576)
        reader.close()
    assert refusal(lambda: reader.open(103))[0] == Result.UNKNOWN
    assert Reader(Client(machine("n100"))).open(notify=1) == (54525952, 32768)


def test_rules_of_activation(machine):
    reader = Reader(Client(machine("b580")))
    assert refusal(lambda: reader.open(activate=False))[0] == Result.NOT_READY
    reader.choose("ComputeBasic", EVENT_BASED)
    assert refusal(reader.open)[0] == Result.INVALID_ARGUMENT
    reader.choose("RenderBasic")
    reader.open()
    assert refusal(reader.open)[0] == Result.HANDLE_OBJECT_IN_USE


def test_a_stream_locks_others_out_and_keeps_the_gpu_awake_until_sigkill(machine):
    box, tile, holder = streaming(machine, "n100")
    other = Reader(Client(box))
    assert refusal(other.open) == (Result.UNKNOWN, errno.EBUSY)
    box.advance(60)
    assert box.gpu.gts[0].awake_share == 1 and not box.gpu.pm.suspended
    assert tile.stream.pid == holder.client.process.pid

    holder.client.kill()
    box.advance(60)
    assert box.gpu.gts[0].awake_share == 0 and box.gpu.pm.suspended
    other.open()
    other.close()
    assert (tile.opens, tile.failed_opens, tile.abandoned, tile.closes) == (2, 1, 1, 1)


def test_the_paranoid_sysctl_shows_only_in_errno(machine):
    box = machine("b580")
    box.kernel.run_as(0)
    reader = Reader(Client(box))
    assert EU_STALL not in [group.name for group in reader.groups]
    assert refusal(reader.open) == (Result.UNKNOWN, errno.EACCES)
    box.kernel.sysctl["dev/xe/observation_paranoid"] = 0
    assert reader.open() == (54525952, 910)


def test_reads_take_whole_reports_and_calculate_keeps_state(machine):
    box, tile, reader = streaming(machine, GPU_BUSY=80, **{BYTES: 2.52e9})
    assert reader.read() == (0, b"")
    assert refusal(lambda: reader.count(bytearray()))[0] == Result.NOT_READY
    box.advance(6.5 * PERIOD_S)
    assert reader.read(575) == (0, b"")
    width = reader.group.size

    raw = reader.read(2 * 576 + 100)[1]
    assert refusal(lambda: reader.count(raw[:-1]))[0] == Result.INVALID_SIZE
    assert reader.count(raw)[0] == 2 * width
    (row,) = reader.calculate(raw)
    assert (row["GpuTime"], row["GpuCoreClocks"]) == (54613333, 131072000)
    assert (row["GPU_BUSY"], row[BYTES], row["ReportReason"]) == (80, 137625600, 1)
    assert row[BYTES + "_RATE"] == approx(2.52)

    assert reader.count(reader.read(2 * 576)[1], width + 1)[0] == width + 1
    skipped, last = reader.read(576)[1], reader.read()[1]
    assert len(skipped) == len(last) == 576
    assert reader.calculate(last)[0]["GpuTime"] == 109226666
    assert reader.calculate(raw)[0][BYTES] > 2**63
    assert "twice" in box.level_zero.violations.pop()


@pytest.mark.parametrize("seed", range(3))
def test_totals_are_exact_whatever_the_reads_and_changes(machine, seed):
    chance = random.Random(seed)
    box, tile, reader = streaming(machine, period_ns=10 * MS, context_switches=50)
    rows = []
    for _ in range(30):
        tile.set(L3_HIT=chance.uniform(0, 1e9), clock_mhz=chance.randint(400, 2800))
        tile.set(context_switches=chance.choice([0, 8, 300]))
        box.advance(chance.uniform(0, 0.1))
        rows += reader.calculate(reader.read(chance.randint(1, 12000))[1])
    rows += reader.rows()

    assert len(rows) + 1 == tile.produced == tile.delivered == tile.calculated
    for name in "L3_HIT", "GpuCoreClocks", BYTES:
        assert total(rows, name) == tile.total(name)
    assert total(rows, "GpuTime") == approx(tile.covered_s * 1e9, abs=len(rows))
    assert {row["ReportReason"] for row in rows} == {1, 8}
    assert any(0 < row["GpuTime"] <= 2000 for row in rows)


def test_short_rows_can_be_given_outliers(machine):
    box, tile, reader = streaming(machine, context_switches=8, XVE_ACTIVE=10)
    tile.in_short_rows["XVE_ACTIVE"] = 100
    box.advance(1)
    rows = reader.rows()
    assert max(row["XVE_ACTIVE"] for row in rows) == 100
    assert mean(rows, "XVE_ACTIVE") == approx(10, abs=0.001)


@pytest.mark.parametrize(
    "name, capacity, kept, release, result",
    [
        ("b580", 227, 30, (26, 27), Result.WARNING_DROPPED_DATA),
        ("b580", 227, 30, (24, 39), Result.SUCCESS),
        ("n100", 65536, 0, (26, 27), Result.WARNING_DROPPED_DATA),
    ],
)
def test_overflow_leaves_a_row_that_spans_the_gap(
    machine, name, capacity, kept, release, result
):
    box, tile, reader = streaming(machine, name, notify=1)
    box.level_zero.release = release
    box.advance(3.5 * PERIOD_S)
    rows = reader.rows()
    box.advance((capacity + 30) * PERIOD_S)
    answer, raw = reader.read()
    assert (answer, len(raw)) == (result, kept * reader.capacity(1))
    box.advance(3 * PERIOD_S)
    gap, *after = reader.calculate(raw) + reader.rows()

    assert tile.lost == capacity + 30 - kept and tile.overflows == 1
    # Before Xe2 the timestamp wraps every 4096 of these periods, and GpuTime with it.
    assert gap["GpuTime"] == approx((tile.lost + 1) % 4096 * PERIOD_S * 1e9)
    assert total(rows + after, "GpuCoreClocks") == tile.total("GpuCoreClocks")


@pytest.mark.parametrize("name, wraps", [("b580", False), ("a770", True)])
def test_long_periods_wrap_counters_and_timestamps_before_xe2(machine, name, wraps):
    box, tile, reader = streaming(machine, name, 4000 * MS, clock_mhz=2400)
    box.advance(240)
    rows = reader.rows()
    clocks = round(tile.stream.period_s * 2400e6)
    assert {row["GpuCoreClocks"] for row in rows} == {clocks - wraps * 2**32}
    times = [row["QueryBeginTime"] for row in rows]
    assert (times != sorted(times)) == wraps


@pytest.mark.parametrize("event", ["suspend", "reset", "unbind"])
def test_streams_die_in_silence(machine, event):
    box, tile, reader = streaming(machine)
    getattr(box, event)(5 if event == "suspend" else box.gpu)
    box.advance(1)
    assert reader.read() == (0, b"")
    reader.close()
    if event == "unbind":
        box.bind(box.gpu)
        assert refusal(reader.open) == (Result.UNKNOWN, errno.ENODEV)
        reader = Reader(Client(box))
    reader.open()
    box.advance(1)
    assert len(reader.rows()) == 17


def test_streams_die_loudly(machine):
    box, tile, reader = streaming(machine)
    box.advance(0.2)
    tile.card.kill_streams("absurd")
    box.advance(1)
    assert [row[BYTES] > 2**63 for row in reader.rows()] == [False, False, True]
    reader.close()
    reader.open()
    tile.card.kill_streams("error")
    assert reader.read() == (Result.UNKNOWN, b"")


def test_silent_reads_lose_nothing(machine):
    box, tile, reader = streaming(machine)
    box.level_zero.fail("zetMetricStreamerReadData", "silence", times=3)
    box.advance(1)
    assert [len(reader.rows()) for _ in range(4)] == [0, 0, 0, 17]


def test_a_multi_tile_root_has_a_header_and_a_set_for_each_tile(machine):
    box = machine("max")
    tiles = box.level_zero.tiles
    tiles[0].set(XVE_ACTIVE=10, context_switches=0)
    tiles[1].set(XVE_ACTIVE=30, context_switches=0)
    reader = Reader(Client(box, ZE_FLAT_DEVICE_HIERARCHY="COMPOSITE"))
    reader.open()

    def calculate(raw, sets, count, counts=0, values=0):
        name = "zetMetricGroupCalculateMultipleMetricValuesExp"
        group = reader.group.handle
        return reader.client.call(
            name, group, 0, len(raw), raw, sets, count, counts, values
        )

    sets, count = cell("I", 0), cell("I", 0)
    header = reader.read()[1]
    assert len(header) == 36 and number(header) == 0xFFFEDCBA
    assert calculate(header, sets, count) == Result.INVALID_SIZE
    box.advance(0.2)
    raw = reader.read()[1]
    assert refusal(lambda: reader.count(raw))[0] == Result.INVALID_ARGUMENT
    assert calculate(raw, sets, count) == Result.SUCCESS
    counts, values = cell("2I", 0, 0), bytearray(16 * number(count))
    assert calculate(raw, sets, count, counts, values) == Result.SUCCESS
    assert struct.unpack("2I", counts) == (reader.group.size,) * 2
    rows = reader.decode(values, number(count))
    assert [row["XVE_ACTIVE"] for row in rows] == approx([10, 30])

    reader.close()
    tiles[1].held = "oa"
    assert refusal(reader.open)[0] == Result.UNKNOWN
    assert tiles[0].stream is not None
    reader.client.kill()
    assert tiles[0].stream is None


def check_groups(box, path, every):
    card = box.level_zero[0]
    card.use_catalogue(path)
    groups = [group for group in card.groups if group.name != EU_STALL]
    reader, tile = Reader(Client(box)), card.tiles[0]
    for group in groups[::every]:
        reader.choose(group.name)
        assert reader.units == {metric.name: metric.unit for metric in group.metrics}
        reader.open()
        box.advance(0.3)
        rows = reader.calculate(reader.read(16384)[1])
        for metric in group.metrics:
            name = metric.name
            if formula(metric) == Formula.INCREASE:
                rate = total(rows, name) / total(rows, "GpuTime") * 1e9
                assert rate == approx(tile.value(name), rel=1e-4) and rate > 0
            elif metric.value_type == "FLOAT32" or metric.unit == "MHz":
                assert mean(rows, name) == approx(tile.value(name), rel=1e-3)
        reader.close()


@pytest.mark.parametrize("name", ["tgl", "mtl", "acm", "pvc", "bmg"])
def test_every_metric_does_what_the_scenario_says(machine, name):
    check_groups(machine("n100"), CATALOGUES / f"{name}.tsv", every=1)


@pytest.mark.parametrize("name", ["KBL_GT2", "ACM_GT3", "PVC_GT2", "BMG"])
def test_real_catalogues_stream(machine, shared, name):
    check_groups(machine("n100"), shared / f"catalogues/{name}.tsv", every=9)


def test_given_rows_repeat(machine):
    box = machine("b580")
    script = [{"GpuTime": 10 * MS, "GPU_BUSY": 150}, {"GpuTime": MS, BYTES: 7}]
    box.level_zero.tiles[0].replay(script)
    reader = Reader(Client(box))
    reader.open()
    box.advance(0.025)
    for row, given in zip(reader.rows(), script * 2, strict=True):
        assert {name: row[name] for name in given} == given


def test_a_capture_is_replayed(machine, shared):
    box = machine("n100")
    box.level_zero[0].replay_capture(shared / "captures/level-zero/eu-stream.csv", 1)
    reader = Reader(Client(box))
    reader.open()
    box.advance(1)
    rows = reader.rows()
    assert (len(rows), total(rows, "GpuTime")) == (5, 3395747)
    assert mean(rows, "EuActive") == approx(73.425, abs=0.001)


DRAINER = """
import ctypes, sys, time
loader, libc = ctypes.CDLL("libze_loader.so.1"), ctypes.CDLL(None)
sys.path.insert(0, sys.argv[1])
import level_zero_client as ze
class Here(ze.Client):
    def __init__(self): self.errno = 0
    def call(self, name, *arguments): return ze.invoke(loader, name, arguments)
reader = ze.Reader(Here())
due = time.monotonic() + 0.5
reader.open(1000000, 1024)
while True:
    libc.poll(None, 0, 500)
    if time.monotonic() >= due - 1e-6:
        due = time.monotonic() + 0.5
        reader.read()
"""


def test_advancing_in_steps_lets_a_reader_drain_without_waiting(machine, request):
    box = machine("b580")
    command = [sys.executable, "-SEc", DRAINER, request.path.parent]
    box.start(command, env={"ZET_ENABLE_METRICS": "1"})
    box.level_zero.wait_for_streams()
    box.level_zero.advance(10)
    tile = box.level_zero.tiles[0]
    assert (tile.reads, tile.lost) == (20, 0)
    assert tile.delivered == tile.produced > 6 * tile.stream.capacity
    with pytest.raises(TimeoutError):
        box.level_zero.advance(0.1, step=0.1, timeout=0.05)
    hang = box.level_zero.fail("zetMetricStreamerReadData", "hang")
    box.level_zero.advance(2)
    assert (hang.hits, tile.reads) == (1, 20)
