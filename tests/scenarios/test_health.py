"""The PCIe link, error counts, and each notification with its recovery."""

import errno

import pytest
from harness import Collectd


def told(d, condition):
    """The severities of one condition's notifications so far."""
    return [
        n.severity for n in d.notifications if n.type_instance == f"fault-{condition}"
    ]


def rebind(m):
    m.unbind(m.gpu)
    m.bind(m.gpu)


@pytest.mark.parametrize(
    "card, link",
    [
        ({"model": "b580"}, (16, 8, 16, 8)),
        ({"model": "a770", "slot": [8, 4]}, (8, 4, 16, 16)),
        ({"model": "max-1550"}, (32, 16, 32, 16)),
        ({"model": "b580", "switch": [], "address": "0000:00:09.0"}, ()),
        ({"model": "meteor-lake"}, ()),
    ],
    ids=["switch", "narrow slot", "no switch", "guest", "integrated"],
)
def test_the_real_link_and_no_false_alarm(machine, card, link):
    m = machine(gpus=[card])
    m.gpu.load(compute=1)
    with Collectd(m) as d:
        names = ("speed", "width", "max_speed", "max_width")
        assert d.step(5).series(m.gpu).under("gauge/pcie-") == dict(zip(names, link))
        assert d.notifications == []


def test_a_narrow_link_is_a_fault_only_under_load(machine):
    m = machine("a770")
    m.pcie[m.gpu].width = 4
    with Collectd(m) as d:
        assert d.step(3).series(m.gpu)["gauge/fault-link"] == 0
        m.gpu.load(render=1)
        assert d.step(3).series(m.gpu)["gauge/fault-link"] == 1
        rebind(m)
        d.step(2)
        assert told(d, "link") == ["warning"]
        m.pcie[m.gpu].width = 16
        d.step()
        assert told(d, "link") == ["warning", "okay"]


def test_aer_counts_include_the_ports_and_only_new_errors_alarm(machine):
    m = machine("b580")
    errors, (_, upstream, root) = m.pcie[m.gpu].errors, m.gpu.bridges
    for count, folder in enumerate([m.gpu.pci_path, upstream, root], 1):
        errors[folder, "correctable"] = count
    errors[root, "nonfatal"] = 1
    with Collectd(m, interval=300) as d:
        counts = d.step().series(m.gpu).under("count/errors-pcie_")
        assert counts == {"correctable": 6, "nonfatal": 1, "fatal": 0}
        assert d.notifications == []
        errors[upstream, "fatal"] += 1
        d.step(2)
        assert told(d, "uncorrectable") == ["failure"]
        d.step()
        assert told(d, "uncorrectable") == ["failure", "okay"]
        assert m.gpu.pm.wakeups == []


def test_an_uncorrectable_ras_error_until_a_rebind(machine):
    m = machine("max")
    with Collectd(m) as d:
        d.step()
        m.gpu.gts[1].errors["correctable-guc"] += 1
        d.step()
        assert d.notifications == []
        m.gpu.gts[1].errors["fatal-guc"] += 1
        d.step()
        rebind(m)
        d.step()
        assert told(d, "uncorrectable") == ["failure", "okay"]


@pytest.mark.parametrize("name", ["a770", "b580"])
def test_wedged_outlasts_a_suspend_and_ends_with_a_rebind(machine, name):
    m = machine(name)
    with Collectd(m) as d:
        m.suspend(600)
        m.health.wedge(m.gpu, "bus-reset")
        r = d.step()
        assert [r.series(g)["gauge/fault-wedged"] for g in m.gpus] == [
            g is m.gpu for g in m.gpus
        ]
        assert "bus-reset" in d.notifications[-1].message
        m.suspend(600)
        assert d.step(2).series(m.gpu)["gauge/fault-wedged"] == 1
        m.health.wedge(m.gpu)
        rebind(m)
        assert d.step().series(m.gpu)["gauge/fault-wedged"] == 0
        assert told(d, "wedged") == ["failure", "okay"]


@pytest.mark.parametrize("model", ["b580", "lunar-lake"])
def test_xe_is_found_wedged_without_a_uevent(machine, model):
    m = machine(gpus=[{"model": model, "power_control": "on"}])
    m.health.wedge(m.gpu)
    with Collectd(m) as d:
        assert d.step(2).series(m.gpu)["gauge/fault-wedged"] == 1
        assert told(d, "wedged") == ["failure"]


def test_only_the_kernel_is_believed_even_after_an_overflow(machine):
    m = machine("n100")
    with Collectd(m) as d:
        m.uevents.send("change", m.gpu.card_path, "drm", 4242, WEDGED="rebind")
        m.uevents.overflow()
        m.uevents.send("change", m.gpu.card_path, "drm", 0, WEDGED="none")
        d.step()
        assert (told(d, "wedged"), told(d, "reset")) == ([], ["warning"])


def test_a_refused_socket_is_logged_once_and_tried_again(machine):
    m = machine("n100", kernel={"version": "7.2"})
    fault = m.activity.fail("socket", "uevent", errno.EAFNOSUPPORT)
    with Collectd(m) as d:
        d.step(2)
        assert len(d.logged("AF_NETLINK")) == 1
        fault.end()
        d.step()
        m.health.wedge(m.gpu)
        d.step()
        assert told(d, "wedged") == ["failure"]


@pytest.mark.parametrize("mode", ["Boot", "Runtime"])
def test_survivability_mode(machine, mode):
    m = machine("b580")
    m.health.enter_survivability(m.gpu, mode)
    m.kernel.run_as(1000)
    with Collectd(m) as d:
        assert d.step().series(m.gpu)["gauge/fault-survivability"] == 1
        m.health.flash_firmware(m.gpu)
        assert d.step().series(m.gpu)["gauge/fault-survivability"] == 0
        assert told(d, "survivability") == ["failure", "okay"]


@pytest.mark.parametrize(
    "name, full", [("n100", False), ("n100", True), ("b580", False), ("max", True)]
)
def test_each_hang_counts_once(machine, name, full):
    m = machine(name)
    m.health.hang(m.gpu)
    with Collectd(m, interval=30) as d:
        assert d.step().series(m.gpu)["count/errors-resets"] == 0
        for count in (1, 2):
            m.health.clear_dump(m.gpu)
            d.step()
            m.health.hang(m.gpu, full)
            assert d.step(3).series(m.gpu)["count/errors-resets"] == count
            assert told(d, "reset") == ["warning", "okay"] * count
