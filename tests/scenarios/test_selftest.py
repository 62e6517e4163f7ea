"""intel-gpu-metrics selftest."""

import json
import re
import signal
import subprocess
from dataclasses import replace

import pytest
from pytest import approx

from harness import Collectd
from sim import paths
from sim.level_zero import Result

SELFTEST = [paths.COMMAND, "selftest"]
READ, WRITE = "GPU_MEMORY_BYTE_READ", "GPU_MEMORY_BYTE_WRITE"
SPEED = 500e6


def small(machine, *name, **options):
    """Idle GPUs with little and slow memory, since the bytes really move."""
    m = machine(*name, **options)
    for card in m.level_zero.cards:
        card.idle()
        card.memory_bytes, card.copy_bytes_per_second = 96 << 20, SPEED
    return m


def selftest(m, *words):
    result = m.run([*SELFTEST, "--json", *words])
    return result.returncode, *map(json.loads, result.stdout.splitlines())


def not_passed(tile):
    checks = (each for each in tile["checks"] if each["verdict"] != "passed")
    return {f"{c['method']} {c['quantity']} {c['against']}" for c in checks}


def assert_tidy(m):
    m.level_zero.wait_for_streams(0)
    assert not m.level_zero.unreleased() and m.level_zero.unbounded_waits == 0
    assert not any(tile.abandoned for tile in m.level_zero.tiles)


def test_a_healthy_card_with_a_display(machine):
    m = machine("b580")
    card = m.level_zero[0]
    card.idle()
    card.set(**{READ: 2e9}, context_switches=100)
    result = m.run(SELFTEST)
    assert result.returncode == 0 and "experimental" in result.stderr
    speed = re.search(r"copies (\d+) GB/s \(\d+ x 256 MiB\)", result.stdout)[1]
    assert int(speed) * 1e9 == approx(card.copy_bytes_per_second, rel=0.01)
    assert result.stdout.count("  ok  ") == 9 and "\nPassed" in result.stdout
    assert max(map(len, result.stdout.splitlines()[1:])) <= 80
    assert_tidy(m)


@pytest.mark.parametrize("name", ["a770", "max", "meteor-lake", "n100", "lunar-lake"])
def test_every_tile_of_every_family_passes(machine, name):
    m = small(machine, name)
    card = m.level_zero[m.gpu]
    status, gpu = selftest(m, "-d", m.gpu.address)
    assert (status, gpu["verdict"], gpu["error"]) == (0, "passed", None)
    assert [tile["tile"] for tile in gpu["results"]] == list(range(len(card.tiles)))
    for tile in gpu["results"]:
        size = tile["buffer_bytes"] * tile["copies"]
        assert tile["copied_bytes_per_second"] == approx(SPEED, rel=0.01)
        for check in tile["checks"]:
            truth = size / SPEED * 1e9 if check["quantity"] == "time_ns" else size
            assert check["counted"] == approx(truth, rel=0.01), check
    assert all(tile.opens == 2 for tile in card.tiles)
    assert_tidy(m)


def of_bytes(*comparisons):
    pairs = [each.split() for each in comparisons]
    return {f"{a} {way}_bytes {b}" for a, b in pairs for way in ("read", "written")}


@pytest.mark.parametrize(
    "miscount, wrong",
    [
        ({"query": 0.5}, of_bytes("query work", "streamer query")),
        ({"query": 0}, of_bytes("query work", "streamer query")),
        ({"streamer": 2}, of_bytes("streamer work", "streamer query")),
        ({"streamer": 0.75}, of_bytes("streamer work", "streamer query")),
        ({"query": 1.33, "streamer": 1.33}, of_bytes("query work", "streamer work")),
        ({"query": 0.85, "streamer": 1.15}, of_bytes("streamer query")),
        ({"time": 0.5}, {"query time_ns work", "streamer time_ns query"}),
        ({"time": 1.1}, {"query time_ns work"}),
        ({"query": 0.9, "streamer": 0.9}, set()),  # as a large cache can
    ],
)
def test_miscounting_fails_the_checks_that_it_touches(machine, miscount, wrong):
    m = small(machine, "b580")
    m.level_zero[0].miscount.update(miscount)
    status, gpu = selftest(m)
    assert not_passed(gpu["results"][0]) == wrong
    assert (status, gpu["verdict"]) == ((1, "failed") if wrong else (0, "passed"))


def test_one_bad_gpu_fails_the_run_and_the_next_is_still_tested(machine):
    m = small(machine, gpus=["b580"] * 2)
    m.level_zero[0].miscount["query"] = 0.5
    result = m.run(SELFTEST)
    bad, good, verdict = result.stdout.split("\n\n")
    assert "50.0 % of the copy's" in bad and "80 to 125 % passes" in bad
    assert "FAIL" not in good and verdict.startswith("Failed")
    assert result.returncode == 1
    copied = m.level_zero[0].copied_bytes
    assert m.run([*SELFTEST, "-d", "1"]).returncode == 0
    assert m.level_zero[0].copied_bytes == copied


def test_other_work_is_not_blamed_on_the_counters(machine):
    m = small(machine, "b580")
    m.level_zero[0].set(**{READ: SPEED, WRITE: SPEED / 2})
    status, gpu = selftest(m)
    [tile] = gpu["results"]
    assert (status, gpu["verdict"]) == (3, "inconclusive")
    assert tile["other_bytes_per_second"] == approx(1.5 * SPEED, rel=0.01)
    assert not_passed(tile) == of_bytes("query work", "streamer query")


def test_a_query_that_the_driver_doubts_is_inconclusive(machine):
    m = small(machine, "b580")
    m.level_zero[0].in_query_rows = {"ReportLost": 1, READ: 0}
    result = m.run(SELFTEST)
    assert result.returncode == 3 and "ReportLost" in result.stdout


def setting(target, name, value):
    return lambda m: setattr(target(m), name, value)


def driver(m):
    return m.level_zero


def failing(*arguments, **options):
    return lambda m: m.level_zero.fail(*arguments, **options)


OBSTACLES = {
    "libigc": setting(driver, "graphics_compiler", False),
    "libigdml": setting(driver, "metrics_libraries", False),
    "holds the counters": setting(lambda m: m.level_zero.tiles[0], "held", "oa"),
    "CAP_PERFMON": lambda m: m.kernel.run_as(1000),
    "no room": failing("zeMemAllocDevice", Result.OUT_OF_DEVICE_MEMORY),
    "was reset": failing("zeCommandQueueSynchronize", Result.DEVICE_LOST),
    "differs from its source": failing("zeCommandQueueExecuteCommandLists", "silence"),
    "cannot be read": failing("zetMetricStreamerReadData", nth=2),
    "gives no values": failing("zetMetricQueryGetData", "silence"),
}


@pytest.mark.parametrize("message", OBSTACLES)
def test_an_obstacle_is_named(machine, message):
    m = small(machine, "b580")
    OBSTACLES[message](m)
    status, gpu = selftest(m)
    assert (status, gpu["verdict"], gpu["results"]) == (1, "not tested", [])
    assert message in gpu["error"]


def test_a_group_without_memory_counters_submits_nothing(machine):
    m = small(machine, "b580")
    card = m.level_zero[0]
    card.groups = [
        replace(group, metrics=tuple(x for x in group.metrics if x.name != WRITE))
        for group in card.groups
    ]
    status, gpu = selftest(m)
    assert (
        status == 1 and f"cannot count a copy, since it lacks {WRITE}" in gpu["error"]
    )
    assert card.copied_bytes == 0
    assert_tidy(m)


def held_at(m, call, nth=1):
    """Starts a test, and returns it with the fault that holds it in a call."""
    fault = m.level_zero.fail(call, "hang", nth=nth, times=1)
    process = m.start(SELFTEST, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    m.wait_for(lambda: fault.hits)
    return process, fault


def is_gone(m):
    return not any(session.alive for session in m.level_zero.sessions)


@pytest.mark.parametrize(
    "call", ["zeMemAllocHost", "zetMetricQueryCreate", "zetMetricStreamerOpen"]
)
def test_work_that_never_ends(machine, call):
    m = small(machine, "b580")
    process, fault = held_at(m, call)
    m.level_zero[0].work_hangs = True
    fault.clear()
    assert process.wait(30) == 1
    assert "has not finished a copy within 5 s" in process.stdout.read()
    assert m.level_zero.calls["exit"] == m.level_zero.calls["zeMemFree"] == 0
    m.wait_for(lambda: is_gone(m))


def test_a_call_that_never_returns(machine):
    m = small(machine, "b580")
    m.clock.patience = 0.03
    m.level_zero.fail("zeCommandQueueCreate", "hang")
    status, gpu = selftest(m)
    assert status == 1 and "does not answer" in gpu["error"]
    m.wait_for(lambda: is_gone(m))


# The driver's version and tidying up have no part in the result.
HARMLESS = ("DriverGetProperties", "Destroy", "MemFree", "StreamerClose")


def test_each_call_fails_in_turn(machine):
    """The first, middle and last use of each, which lie in different phases."""
    m = small(machine, "b580")
    m.level_zero.install(1)  # a failure in a second driver would be harmless
    m.level_zero[0].copy_bytes_per_second = SPEED / 10
    assert selftest(m)[0] == 0
    calls = {call: uses for call, uses in m.level_zero.calls.items() if call != "exit"}
    for call, uses in calls.items():
        for nth in {1, (uses + 1) // 2, uses}:
            fault = m.level_zero.fail(call, Result.UNKNOWN, nth=nth, times=1)
            status, gpu = selftest(m)
            fault.clear()
            assert fault.hits == 1, (call, nth)
            assert gpu["verdict"] in ("passed", "not tested"), (call, nth)
            if not call.endswith((*HARMLESS, "ActivateMetricGroups")):
                assert status == 1 and gpu["error"], (call, nth)
            assert not m.level_zero.unreleased(), (call, nth)
            m.level_zero.wait_for_streams(0)
    assert len(calls) > 35


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("call", ["zetMetricQueryCreate", "zetMetricStreamerOpen"])
def test_a_signal_ends_it_with_everything_released(machine, call, stop):
    m = small(machine, gpus=["b580"] * 2)
    m.clock.patience = 200
    process, fault = held_at(m, call)
    process.send_signal(stop)
    fault.clear()
    assert process.wait(30) == -stop and process.stdout.read() == ""
    assert m.level_zero[1].copied_bytes == 0
    assert_tidy(m)


def test_the_counters_are_borrowed_from_collectd(machine):
    m = small(machine, "max")
    m.clock.patience = 2
    tiles = m.level_zero[0].tiles
    with Collectd(m, 'MetricGroup "ComputeBasic"', 60) as d:
        m.level_zero.wait_for_streams()
        plugin = tiles[0].stream.pid
        status, gpu = selftest(m, "-d", m.gpus[0].address)
        assert (status, gpu["verdict"]) == (0, "passed")
        m.level_zero.wait_for_streams()
        assert [tile.stream.pid for tile in tiles] == [plugin] * len(tiles)
        m.wait_for(lambda: "percent/eu-active" in d.step().series(m.gpus[0]))
        assert not any(tile.failed_opens for tile in tiles) and not d.logged("error")
