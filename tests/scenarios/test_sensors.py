"""Power, energy, temperatures, fans, voltage and VRAM."""

import errno
import os
import re

import pytest
from harness import Collectd
from pytest import approx
from sim.rapl import RANGE_UJ

GIB = 2**30


def busy(m):
    m.gpu.load(compute=0.5)
    return m


def course(d, name, count):
    """A series over the next reads, to a tenth, with None for a gap."""
    values = [r.series(d.machine.gpu).get(name) for r in d.steps(count)]
    return [value and round(value, 1) for value in values]


def test_an_xe_card(machine):
    m = busy(machine("b580"))
    with Collectd(m) as d:
        s = d.step(3).series(m.gpu)
        assert s.under("power/") == approx(
            {"card": 52, "package": 40, "limit-card": 190}
        )
        limits = {"limit-package": 100, "limit-vram": 95, "limit-vram_ch_4": 95}
        assert s.under("temperature/") == {
            "package": 52,
            "vram": 53,
            "vram_ch_4": 60,
            **limits,
        }
        assert s.under("fanspeed/") == {"1": 1000, "2": 1100}
        assert s["gauge/up-hwmon"] == 1
        assert d.step().series(m.gpu)["energy/card"] - s["energy/card"] == approx(520)


def test_rapl_goes_to_the_integrated_gpu_and_hwmon_to_the_card(machine):
    m = busy(machine("a770"))
    with Collectd(m) as d:
        r = d.step(3)
        assert r.series(m.gpus[0]).under("power/") == approx({"gpu": 3})
        s = r.series(m.gpu)
        assert s.under("power/") == approx({"package": 40, "limit-package": 190})
        assert (s["temperature/package"], s["voltage/package"]) == (51, 0.65)


def test_a_card_at_the_integrated_address_gets_no_rapl(machine):
    card = {"model": "a770", "address": "0000:00:02.0", "switch": []}
    m = busy(machine(gpus=[card], rapl={"pmu": True, "powercap": True}))
    with Collectd(m) as d:
        assert set(d.step(2).series(m.gpu).under("energy/")) == {"package"}


def test_powercap_stands_in_for_perf_and_wraps(machine):
    m = machine("n100", kernel={"seccomp": True})
    m.rapl.joules["gpu"] = RANGE_UJ / 1e6 - 45
    with Collectd(m) as d:
        assert course(d, "power/gpu", 3) == [3, 3, 3]


def test_rapl_without_privilege_names_the_remedy_and_starts_later(machine):
    m = machine("n100")
    m.kernel.run_as(1000)
    with Collectd(m) as d:
        assert course(d, "power/gpu", 2) == [None, None]
        assert len(d.logged("hwmon", "CAP_")) == 1
        m.kernel.run_as(1000, "sys_admin")
        assert course(d, "power/gpu", 8)[-1] == 3


def test_rapl_that_never_moves_is_not_zero_watts(machine):
    m = machine("lunar-lake")
    m.rapl.watts["gpu"] = 0
    with Collectd(m) as d:
        assert course(d, "power/gpu", 3) == [None] * 3


def test_rapl_frozen_by_cpu_removal_is_reopened(machine):
    m = machine("meteor-lake")
    with Collectd(m) as d:
        d.step()
        m.kernel.take_cpu_offline(2)
        watts = course(d, "power/gpu", 5)
        assert set(watts) <= {None, 3} and watts[-1] == 3


def test_each_tile_has_its_energy_and_vram(machine):
    m = busy(machine("max"))
    for name, watts in {"": 500, "gt0": 210, "gt1": 190}.items():
        m.hwmon[m.gpu].energy[name].watts = watts
    m.vram[m.gpu][0].used, m.vram[m.gpu][1].used = GIB, 5 * GIB
    with Collectd(m) as d:
        r = d.step(3)
        parts = [r.series(m.gpu), r.series(m.gpu, tile=0), r.series(m.gpu, tile=1)]
        assert [s["power/package"] for s in parts] == approx([500, 210, 190])
        assert [s["memory/used-vram"] / GIB for s in parts] == [6, 1, 5]
        assert [s["memory/free-vram"] / GIB for s in parts] == [122, 63, 59]


@pytest.mark.parametrize("fault", ["goes on", "returns", "reads 0"])
def test_an_energy_counter_that_falls_gives_no_false_power(machine, fault):
    m = busy(machine(gpus=[{"model": "b580", "address": "0001:91:00.0"}]))
    energy = m.hwmon[m.gpu].energy["card"]
    energy.shift(22_543_283)
    with Collectd(m, interval=5) as d:
        before = d.step(3)["intel_gpu-0001_91_00_0/energy-card"]
        fall = energy.sum_units / 2**14 + 60
        if fault == "reads 0":
            energy.zero_reads = 1
        else:
            energy.shift(-fall)
        assert course(d, "power/card", 1) == [None]
        if fault == "returns":
            energy.shift(fall)
        lost = fault == "goes on"
        assert course(d, "power/card", 2) == [52 if lost else None, 52]
        gained = d.last.series(m.gpu)["energy/card"] - before
        assert gained == approx(260 * (3 - lost))


@pytest.mark.parametrize("watts", [3868, 2_000_000])
def test_an_energy_counter_that_leaps_gives_no_false_power(machine, watts):
    m = busy(machine("b580"))
    sensors = m.hwmon[m.gpu]
    sensors.unregister()
    sensors.limits_w = {"power1_crit": 328}
    sensors.register()
    sensors.energy["card"].shift(710.52e6)
    m.clock.on_span.append(lambda ns: sensors.energy["card"].shift(watts * ns / 1e9))
    with Collectd(m) as d:
        assert course(d, "power/card", 6) == [None] * 6
        s = d.last.series(m.gpu)
        assert "energy/card" not in s
        assert (s["temperature/package"], s["fanspeed/1"]) == (52, 1000)
        assert len(d.logged("energy: ")) == 1


@pytest.mark.parametrize("zero_reads", [10**6, 0], ids=["at 0", "elsewhere"])
def test_a_dead_energy_channel_has_no_series(machine, zero_reads):
    m = busy(machine("b580"))
    m.hwmon[m.gpu].energy["card"].zero_reads = zero_reads
    m.hwmon[m.gpu].energy["card"].watts = 0
    with Collectd(m) as d:
        assert course(d, "power/card", 4) == [None] * 4
        assert d.last.series(m.gpu)["power/package"] == approx(40)


@pytest.mark.parametrize(
    "limits, limit",
    [
        ({"power1_cap": 200}, 200),
        ({}, None),
        ({"power1_max": 150, "power1_cap": 200}, 150),
        ({"power1_max": 0, "power1_cap": 200}, 200),
    ],
)
def test_the_power_limit_is_the_one_in_force(machine, limits, limit):
    m = busy(machine("b580"))
    sensors = m.hwmon[m.gpu]
    sensors.unregister()
    sensors.limits_w = {**limits, "power1_crit": 400}
    sensors.register()
    with Collectd(m) as d:
        assert d.step(4).series(m.gpu).get("power/limit-card") == limit
        assert len(sensors.kernel_log) <= 2


def test_renumbered_cards_keep_their_own_sensors(machine):
    m = machine(gpus=["a770", "a770"])
    cards = [m.hwmon[gpu] for gpu in m.gpus]
    cards[0].energy[""].watts = 100
    with Collectd(m) as d:
        readings = d.steps(2)
        for gpu in m.gpus:
            m.unbind(gpu)
        for gpu in reversed(m.gpus):
            m.bind(gpu)
        readings += d.steps(3)
        for gpu, watts in zip(m.gpus, (100, 40)):
            series = [
                r.series(gpu) for r in readings if "energy/package" in r.series(gpu)
            ]
            assert [s["power/package"] for s in series] == approx([watts] * 4)
            totals = [s["energy/package"] / watts for s in series]
            assert totals == approx([10, 20, 30, 40])


def test_hwmon_that_comes_late_or_moves(machine):
    m = machine(gpus=["a770"])
    m.hwmon[m.gpu].unregister()
    with Collectd(m) as d:
        assert "gauge/up-hwmon" not in d.step().series(m.gpu)
        m.hwmon[m.gpu].register()
        assert course(d, "power/package", 5)[-1] == 40
        m.hwmon[m.gpu].unregister()
        m.hwmon[m.gpu].register(first=9)
        assert course(d, "power/package", 2) == [None, 40]
        assert not d.logged("warning", "hwmon")


def test_an_interval_longer_than_the_wrap(machine):
    m = busy(machine("b580"))
    m.hwmon[m.gpu].energy["card"].watts = 190
    with Collectd(m, interval=1500) as d:
        assert course(d, "power/card", 4) == [None] * 4
        assert len(d.logged("set an Interval below")) == 1


def test_no_difference_is_taken_across_d3cold(machine):
    """The register is so near its wrap that its reset passes for a true load."""
    m = busy(machine(gpus=[{"model": "a770", "power_control": "auto"}]))
    m.hwmon[m.gpu].d3cold = True
    m.hwmon[m.gpu].energy[""].register_j = 2**18 - 9000
    with Collectd(m, interval=60) as d:
        assert course(d, "power/package", 2)[-1] == 40
        m.gpu.idle()
        m.clock.after(30, lambda: busy(m))
        assert course(d, "power/package", 2) == [None, 40]


def test_one_failing_sensor_costs_only_itself(machine):
    m = machine(gpus=["a770"])
    with Collectd(m) as d:
        d.step()
        m.activity.fail("read", "*/temp1_input", errno.EIO, times=1)
        s = d.step().series(m.gpu)
        assert "temperature/package" not in s
        assert (s["power/package"], s["gauge/up-hwmon"]) == approx((40, 0))
        assert d.step().series(m.gpu)["temperature/package"] == 51


@pytest.mark.parametrize("model", ["a770", "b580"])
def test_a_sleeping_card_is_left_alone(machine, model):
    m = machine(gpus=[{"model": model, "power_control": "auto"}])
    with Collectd(m) as d:
        s = d.step(4).series(m.gpu)
        assert not s.under("power/") and not s.under("memory/")
        assert s["count/errors-pcie_fatal"] == 0
        # Only xe shows by its sleep that it is not wedged.
        assert s.get("gauge/fault-wedged") == (0 if m.gpu.driver == "xe" else None)
        busy(m)
        assert course(d, "power/package", 4)[-1] == 40
        m.gpu.idle()
        d.step(5)
        assert m.gpu.pm.suspended and m.gpu.pm.wakeups == []
        assert not d.logged("warning", "hwmon") and not d.logged("warning", "memory")


@pytest.mark.parametrize("model, version", [("a770", "7.2"), ("b580", "6.16")])
def test_vram_is_never_zero_for_lack_of_privilege(machine, model, version):
    m = busy(machine(gpus=[model], kernel={"version": version}))
    m.vram[m.gpu][0].used = 3 * GIB
    with Collectd(m) as d:
        assert course(d, "memory/used-vram", 3)[1:] == [3 * GIB] * 2
        m.kernel.run_as(1000)
        s = d.step(2).series(m.gpu)
        assert not s.under("memory/") and s["gauge/up-memory"] == 0
        assert len(d.logged("memory", "grant CAP_PERFMON")) == 1


def test_vram_holds_no_node_and_never_opens_the_card(machine):
    m = busy(machine("b580"))
    with Collectd(m) as d:
        assert d.step(2).series(m.gpu)["memory/used-vram"] == m.vram[m.gpu][0].used
        m.set_ccs_mode(m.gpu, 1)
        assert m.drm.card_opens == []


@pytest.mark.parametrize("code", [errno.EAGAIN, errno.EINTR])
def test_an_ioctl_that_always_says_again_is_given_up(machine, code):
    m = machine(gpus=["a770"])
    with Collectd(m) as d:
        fault = m.activity.fail("ioctl", "*/0xc0106479", code)
        assert course(d, "memory/used-vram", 1) == [None]
        assert fault.hits < 10
        fault.end()
        assert course(d, "memory/used-vram", 1) == [m.vram[m.gpu][0].used]


def test_an_error_in_the_length_of_an_i915_reply_is_an_error(machine):
    m = machine(gpus=["a770"])
    with Collectd(m) as d:
        del m.queries.i915[4]
        assert course(d, "memory/free-vram", 1) == [None]
        assert d.logged("memory", "Invalid argument")


B580_VRAM_CHANNELS = [52, 54, 54, 54, 52, 52, 54, 54, 54, 56, 54, 54]
CAPTURES = {
    "sysfs/arc-a380-i915": {
        "temperature/package": 55,
        "voltage/package": 0.603,
        "fanspeed/1": 0,
        "power/limit-package": 55,
    },
    "sysfs/arc-a380-xe": {
        "temperature/package": 56,
        "temperature/vram": 54,
        "voltage/package": 0.605,
        "fanspeed/1": 945,
        "fanspeed/2": 0,
        "power/limit-package": 55,
    },
    "sysfs/arc-b580-xe": {
        "temperature/package": 54,
        "temperature/vram": 56,
        "temperature/mctrl": 55,
        "temperature/pcie": 58,
        **{f"temperature/vram_ch_{n}": c for n, c in enumerate(B580_VRAM_CHANNELS)},
        "fanspeed/1": 1116,
        "fanspeed/2": 1235,
        "fanspeed/3": 0,
        "power/limit-card": 190,
    },
    "sysfs/cometlake-i915": {},
    "hwmon/arc-b570-sensors": {
        "temperature/package": 54,
        "temperature/vram": 56,
        "fanspeed/1": 74,
        "fanspeed/2": 0,
        "fanspeed/3": 0,
    },
    "hwmon/arc-pro-b60-limits": {"power/limit-card": 200},
    "hwmon/arc-pro-b70": {"power/limit-card": 275},
}


def files_behind(sensors_output):
    """The hwmon files from which the program `sensors` printed this."""
    for fan, rpm in re.findall(r"(fan\d): +(\d+) RPM", sensors_output):
        yield f"{fan}_input:{rpm}"
    for n, found in enumerate(re.findall(r"(\w+): +\+(\d+)\.0°C", sensors_output), 2):
        yield f"temp{n}_label:{found[0]}"
        yield f"temp{n}_input:{found[1]}000"
    for watts in re.findall(r"crit = (\d+)\.00 W", sensors_output):
        yield f"power1_crit:{watts}000000"


@pytest.mark.parametrize("capture", CAPTURES)
def test_captures(machine, shared, capture):
    """Each is one sample, so it gives no power. Its link is not the slot's."""
    model = "a770" if "i915" in capture else "b580"
    card = {"model": model, "address": "0000:00:09.0", "switch": [], "hwmon": False}
    m = busy(machine(gpus=[card]))
    m.tree.file(f"{m.gpu.pci_path}/hwmon/hwmon1/name", m.gpu.driver)
    text = (shared / "captures" / f"{capture}.txt").read_text("utf-8")
    for line in files_behind(text) if "sensors" in capture else text.splitlines():
        path, _, value = line.partition(":")
        name = path.rpartition("/")[2]
        if "hwmon" in capture + path:
            m.tree.file(f"{m.gpu.pci_path}/hwmon/hwmon1/{name}", value)
        elif "_link_" in name:
            m.tree.file(f"{m.gpu.pci_path}/{name}", value)
    with Collectd(m) as d:
        ours = re.compile("power|energy|temperature|voltage|fanspeed|gauge/pcie")
        s = d.step(3).series(m.gpu)
    limits = s.under("temperature/limit-")
    assert limits == {name: 105 if "vram" in name else 100 for name in limits}
    assert len(limits) == len(re.findall(r"temp\d+_crit", text))
    found = {k: v for k, v in s.items() if ours.match(k) and "ure/limit-" not in k}
    assert found == CAPTURES[capture]


def test_readings_that_no_card_can_have_are_withheld(machine):
    m = busy(machine("b580"))
    sensors = m.hwmon[m.gpu]
    with Collectd(m) as d:
        sound = d.step(2).series(m.gpu)
        sensors.celsius[2], sensors.rpm[1] = 255, 10**10
        lost = set(sound) - set(d.step().series(m.gpu))
    assert lost == {"temperature/package", "fanspeed/1"}


def test_one_zero_is_neither_a_stopped_fan_nor_a_limit_that_is_off(machine):
    m = busy(machine("b580"))
    sensors = m.hwmon[m.gpu]
    with Collectd(m) as d:
        sound, limits = d.step(2).series(m.gpu), dict(sensors.limits_w)
        sensors.limits_w.update(dict.fromkeys(limits, 0))
        sensors.rpm[1] = 0
        assert "fanspeed/1" not in d.step().series(m.gpu)
        sensors.limits_w.update(limits)
        later = d.step(2).series(m.gpu)
    assert later["fanspeed/1"] == 0
    assert later.under("power/limit-") == sound.under("power/limit-") != {}


def test_a_node_is_found_by_its_number_and_not_its_name(machine):
    m = machine(gpus=["b580", "b580"])
    for gpu, gib in zip(m.gpus, (1, 9)):
        m.vram[gpu][0].used = gib * GIB
        gpu.load(render=0.5)
    os.rename(*(m.tree.real(f"/dev/dri/renderD{n}") for n in (129, 128)))
    with Collectd(m) as d:
        used = [d.step().series(gpu).get("memory/used-vram") for gpu in m.gpus]
    assert used == [None, 9 * GIB]


@pytest.mark.parametrize("d3cold", [False, True])
def test_energy_goes_on_across_a_suspend_as_a_lower_bound(machine, d3cold):
    m = machine("b580")
    m.hwmon[m.gpu].d3cold = d3cold
    with Collectd(m) as d:
        totals = []
        for _ in range(3):
            m.gpu.load(render=0.5)
            totals.append(d.step(2).series(m.gpu)["energy/package"])
            m.gpu.idle()
            d.step(4)
            assert m.gpu.pm.suspended
    for before, after in zip(totals, totals[1:]):
        assert 40 * 20 - 1 <= after - before <= 40 * 33


@pytest.mark.parametrize("card", ["counts", "stands still", "unreadable"])
def test_a_suspended_card_goes_on_sending_the_totals_that_count(machine, card):
    m = machine("b580")
    if card == "stands still":
        m.hwmon[m.gpu].energy["card"].watts = 0
    elif card == "unreadable":
        m.activity.fail("read", "*/energy1_input", errno.ENODATA)
    m.advance(10)
    with Collectd(m) as d:
        assert d.step().series(m.gpu).under("energy/") == {"card": 0, "package": 0}
        assert m.gpu.pm.wakeups == []
        busy(m)
        worked = d.step(3).series(m.gpu).under("energy/")
        m.gpu.idle()
        d.step(3)
        first, second = (reading.series(m.gpu) for reading in d.steps(2))
    assert m.gpu.pm.suspended and not second.under("power/")
    totals = second.under("energy/")
    assert (
        totals == first.under("energy/") and totals["package"] >= worked["package"] > 0
    )
    assert ("card" in totals) == (card == "counts")


def test_a_suspended_card_keeps_its_vram_until_something_may_have_changed_it(machine):
    m = machine("b580")
    m.vram[m.gpu][0].used = 10 * GIB
    client = m.processes.spawn("pod").open(m.gpu, vram=9 * GIB).load(render=0.5)

    def figures():
        reading = d.step()
        used = reading.series(m.gpu).get("memory/used-vram")
        return used, reading.series(m.gpu, process="pod").get("memory/resident-vram")

    with Collectd(m, 'ClientsBy "process"') as d:
        d.step(2)
        client.idle()
        d.step(30)
        assert m.gpu.pm.suspended and figures() == (10 * GIB, 9 * GIB)
        m.vram[m.gpu][0].used, client.vram = 2 * GIB, GIB
        m.gpu.pm.wake("the client frees memory", counted=False)
        for _ in range(3):
            assert figures() in [(None, None), (2 * GIB, GIB)]


def test_vram_is_not_repeated_in_d3cold_which_empties_it(machine):
    m = busy(machine("b580"))
    with Collectd(m) as d:
        d.step(2)
        m.gpu.idle()
        assert "memory/used-vram" in d.step(5).series(m.gpu)
        m.tree.file(f"{m.gpu.pci_path}/power_state", "D3cold")
        assert "memory/used-vram" not in d.step().series(m.gpu)


def test_vram_is_not_repeated_once_a_client_has_gone_just_after_the_last_read(machine):
    m = machine("b580")
    process = m.processes.spawn("pod")
    client = process.open(m.gpu, vram=9 * GIB).load(render=0.5)
    with Collectd(m) as d:
        d.step(3)
        client.idle()
        d.step()
        m.advance(0.2)
        m.gpu.pm.wake("the client ends", counted=False)
        process.exit()
        m.vram[m.gpu][0].used = GIB
        assert d.step(2).series(m.gpu).get("memory/used-vram") in (None, GIB)
