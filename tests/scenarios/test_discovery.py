"""Which GPUs the plugin finds, and how it follows them."""

import errno

from pytest import approx

from harness import Collectd


def devices(reading):
    return {name for name in reading if "/gauge-device-" in name}


def news(daemon):
    return [
        (n.severity, n.plugin_instance)
        for n in daemon.notifications
        if n.type_instance == "fault-gone"
    ]


def test_gpus_of_both_drivers_are_named_by_address(machine):
    m = machine(
        gpus=["alder-lake", {"model": "b580", "address": "10000:e1:00.0", "card": 5}]
    )
    m.add_foreign_gpu("0000:44:00.0")
    with Collectd(m, interval=7) as d:
        assert devices(d.first) == {
            f"intel_gpu-0000_00_02_0/gauge-device-8086_{m.gpus[0].device_id:04x}",
            "intel_gpu-10000_e1_00_0/gauge-device-8086_e20b",
        }
        reading = d.step()
        assert len(reading.times) == 1 and reading.intervals == {7}
        assert not d.notifications and not m.drm.card_opens


def test_no_gpu_is_said_once_and_a_late_one_is_found(machine):
    m = machine(gpus=[{"model": "b580", "bound": False}])
    with Collectd(m) as d:
        assert not d.step(5)
        assert len(d.logged("no Intel GPU")) == 1
        m.bind(m.gpu)
        assert len(devices(d.step())) == 1
        assert news(d) == [("okay", m.gpu.instance)]


def test_a_gpu_that_goes_and_returns_is_announced_both_times(machine):
    m = machine("a770")
    with Collectd(m) as d:
        m.unbind(m.gpu)
        assert not any(reading.series(m.gpu) for reading in d.steps(3))
        assert d.last.series(m.gpus[0])
        m.bind(m.gpu, card=7)
        assert devices(d.step()) == devices(d.first)
        assert news(d) == [("failure", m.gpu.instance), ("okay", m.gpu.instance)]


def test_cards_that_swap_their_numbers_keep_their_own_values(machine):
    m = machine(gpus=["a770", "a770", "b580"])
    m.add_foreign_gpu("0000:44:00.0")
    names = ("frequency/max-graphics", "memory/used-vram", "percent/busy-render")

    def check(d):
        for n, gpu in enumerate(m.gpus, 1):
            gpu.gts[0].max_mhz, m.vram[gpu][0].used = 500 * n, n << 30
            m.processes.spawn(f"on{n}").open(gpu).load(render=n / 10)
        reading = d.step(2)
        for n, gpu in enumerate(m.gpus, 1):
            got = [reading.series(gpu)[name] for name in names]
            assert got == approx([500e6 * n, n << 30, 10 * n])
            assert reading.parts(gpu, "process") == {f"on{n}"}

    with Collectd(m, 'ClientsBy "process"') as d:
        check(d)
        cards, renders = zip(*((gpu.card, gpu.render) for gpu in m.gpus))
        for gpu in m.gpus:
            m.unbind(gpu)
        for n, gpu in enumerate(m.gpus):
            m.bind(gpu, card=cards[n - 2], render=renders[n - 1])
        check(d)


def test_a_failed_listing_is_not_a_lost_gpu(machine):
    m = machine("b580")
    with Collectd(m) as d:
        m.activity.fail("open", "/sys/bus/pci/drivers/xe", errno.EMFILE, times=2)
        m.uevents.send("add", "/sys/devices/virtual/net/veth0", "net")
        assert all(devices(reading) for reading in d.steps(3))
        assert len(d.logged("discovery", "Too many open files")) == 1
        assert len(d.logged("discovery", "working again")) == 1
        assert not d.notifications


def test_a_hand_over_to_vfio_is_no_loss(machine):
    m = machine("a770")
    with Collectd(m) as d:
        assert d.step().series(m.gpu)["gauge/released"] == 0
        m.tree.file(f"{m.gpu.pci_path}/driver_override", "vfio-pci")
        for driver in (None, "vfio-pci"):
            m.unbind(m.gpu, then=driver)
            assert d.step(2).series(m.gpu) == {"gauge/released": 1}
        m.tree.file(f"{m.gpu.pci_path}/driver_override", "(null)")
        m.bind(m.gpu)
        assert d.step().series(m.gpu)["gauge/released"] == 0
        assert news(d) == [] and not d.logged("error")


def test_a_gpu_that_is_on_vfio_from_the_start_is_released_until_it_is_lost(machine):
    m = machine(gpus=["n100", "a770"])
    m.unbind(m.gpu, then="vfio-pci")
    with Collectd(m) as d:
        assert d.step().series(m.gpu) == {"gauge/released": 1}
        m.unplug(m.gpu)
        assert not d.step().series(m.gpu)


def test_a_gpu_that_does_not_return_from_vfio_is_gone(machine):
    m = machine("a770")
    with Collectd(m) as d:
        m.unbind(m.gpu, then="vfio-pci")
        d.step(2)
        m.unplug(m.gpu)
        assert not d.step().series(m.gpu)
        assert news(d) == [("failure", m.gpu.instance)]
