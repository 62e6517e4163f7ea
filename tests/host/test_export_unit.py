"""A host without collectd: the command's package, its unit and Debian's node_exporter."""

import re

from guest.debian import cached
from guest.rebinds import expect_short, rebind_at_random
from harness.exporter import configuration, values_of
from harness.manual import blocks
from harness.reading import series_of
from host import images, ledger
from host.marks import MINI_PC, runs_on
from pytest import approx

NODE_EXPORTER = "prometheus-node-exporter"
UNIT = "intel-gpu-metrics"


def follow_manual(host):
    """The host has no network, so node_exporter comes as a file."""
    host.install_command_alone()

    def fill(suite, folder):
        (deb,) = suite.download([NODE_EXPORTER])
        deb.rename(folder / "package.deb")

    deb = cached(images.SUITE, NODE_EXPORTER, fill) / "package.deb"
    host.run(f"dpkg -i {host.bring(deb)}")
    (lines,) = blocks("export.md", "sh")
    return [host.type(line) for line in lines.splitlines()][-1]


def served(host, **part):
    page = host.attempt("curl -s 'localhost:9100/metrics?collect[]=textfile'")[1]
    return series_of(values_of(page), host.gpu.instance, **part)


def pid(host):
    return int(host.run(f"systemctl show -P MainPID {UNIT}"))


def has_events(host):
    return "[perf_event]" in host.run(f"ls -l /proc/{pid(host)}/fd || true")


def expect_load(host, percent):
    load = host.gpu.load("video", percent, name="ffmpeg")
    host.sleep(22)
    parts = (served(host), served(host, process="ffmpeg"))
    assert [got["percent/busy-video"] for got in parts] == approx([percent] * 2, abs=2)
    load.stop()


@runs_on(MINI_PC)
def test_the_unit_feeds_node_exporter(host, record_property):
    assert "Healthy" in follow_manual(host)
    assert host.attempt("which collectd")[0]
    expect_load(host, 40)

    host.run("sed -i 's|^</Plugin>|Accounting true\\n&|' /etc/intel-gpu-metrics.conf")
    assert "other settings" in host.doctor()["warning"][0]
    host.run(f"systemctl restart {UNIT}")
    bills, (options, true_s) = ledger.Bills(host, record_property), ledger.steady(5)
    assert host.gpu.load("render", name="train", **options).wait() == 0
    bills.read("train", "process", "train", true_s)
    bills.check()

    before = pid(host)
    waits = rebind_at_random(host.gpu, lambda: has_events(host))
    expect_short(waits, record_property)
    expect_load(host, 70)
    assert pid(host) == before

    host.run(f"kill -KILL {before}")
    host.wait_for(lambda: not served(host), "the end of the killed export's series")
    host.wait_for(lambda: served(host), "a new export")

    host.run("echo '<<' >>/etc/intel-gpu-metrics.conf")
    assert host.attempt(f"systemctl restart {UNIT}")[0] and not served(host)
    assert "intel-gpu-metrics.conf:" in host.run(f"journalctl -u {UNIT} -n 20")


@runs_on(MINI_PC)
def test_the_drop_in_for_telegraf_gives_its_user_all_that_it_needs(
    host, record_property
):
    """Debian has no Telegraf, so a unit of its user runs the command itself."""
    host.install_command_alone()
    (drop_in,), (input,) = blocks("export.md", "ini"), blocks("export.md", "toml")
    command = " ".join(re.findall('"(.*?)"', input.splitlines()[1]))
    unit = (
        f"{drop_in}User=telegraf\nExecStart={command}\nStandardOutput=file:/run/lines\n"
    )
    config = configuration('ClientsBy "process"\nAccounting true', "Interval 3")
    host.run(
        f"""useradd -r telegraf; rm -rf /run/collectd-intel-gpu /var/lib/collectd
        install -m 644 {host.put(config)} /etc/intel-gpu-metrics.conf
        cp {host.put(unit)} /etc/systemd/system/telegraf.service
        systemctl start telegraf"""
    )
    host.gpu.load("render", 60, name="train")
    host.sleep(15)
    lines = host.run("grep ',type_instance=busy-render ' /run/lines | tail -n 2")
    assert "-train," in lines
    assert list(map(float, re.findall(r" value=(\S+)", lines))) == approx(
        [60] * 2, abs=2
    )
    found = host.doctor()
    assert not found["failed"] + found["warning"]
    assert "[fanotify]" in host.run("ls -l /proc/$(pgrep -u telegraf)/fd || true")
    assert ledger.owners(host, "process")["train"]["used_s"] > 0.6 * 12
