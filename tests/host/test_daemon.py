"""doctor tells whether the daemon monitors, under each kind of unit."""

import re

from host import ledger, rrd
from host.machine import CONFIG, DROP_INS
from host.marks import MINI_PC, SERVER, runs_on
from pytest import approx

PLUGIN = "/usr/lib/collectd/intel_gpu.so"
SETUP = "collectd-intel-gpu-setup"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"


def complaints(found):
    return found["failed"] + found["warning"]


def unit_with(host, *lines):
    text = host.put("\n".join(["[Service]", *lines, ""]))
    host.reconfigure(f"cp {text} {DROP_INS}/0-own.conf; systemctl daemon-reload")


@runs_on(MINI_PC, core=True)
def test_a_sound_mini_pc_is_healthy_for_root_and_for_others(host):
    assert host.first_verdict.splitlines()[-1].startswith("Healthy"), host.first_verdict
    assert not re.search("libze|intel-metrics|sudo", host.first_verdict)
    found = host.doctor(user="tenant")
    assert not complaints(found) and "pmu: engine load" in found["ok"]


@runs_on(MINI_PC, core=True)
def test_a_daemon_that_does_not_monitor_is_not_healthy(host):
    host.reconfigure("systemctl stop collectd")
    for words in ("", "--config /etc/collectd/collectd.conf"):
        [failure] = host.doctor(words)["failed"]
        assert "collectd: is not running" in failure
    assert not complaints(host.doctor("--no-daemon"))

    host.run(f"{SETUP} disable --now default; {SETUP} enable media-server")
    [failure] = host.doctor()["failed"]
    assert "runs without the plugin" in failure

    host.run(
        f"systemctl restart collectd; sed -i 's/MaxClients 8/MaxClients 9/' {CONFIG}"
    )
    [warning] = complaints(host.doctor())
    assert "other settings" in warning

    host.run(f"cp {PLUGIN} {PLUGIN}.new; mv {PLUGIN}.new {PLUGIN}")
    [failure] = host.doctor()["failed"]
    assert "has since been replaced" in failure


@runs_on(MINI_PC, core=True)
def test_a_unit_that_takes_capabilities_away_is_found_out(host):
    """As collectd's own unit does, which other distributions ship."""
    unit_with(host, "CapabilityBoundingSet=")
    host.run(f"{SETUP} disable --now capabilities")
    found = host.doctor()
    assert any(text.startswith("pmu: ") for text in found["failed"])
    assert any("other users' clients" in text for text in found["warning"])
    assert any("enable --now capabilities" in note for note in found["note"])
    follow_advice(host, host.run(f"{SETUP} enable --now capabilities"))
    assert not complaints(host.doctor())


def follow_advice(host, output):
    host.change(PARANOID, host.read(PARANOID))
    host.run("\n".join(re.findall("(?m)^  (.*)", output)))


def open_files(host):
    return host.run(f"ls -l /proc/{host.collectd_pid}/fd || true")


def as_own_user(host, *lines):
    host.undo.callback(host.run, "userdel -f collectd; chown -R 0:0 /var/lib/collectd")
    unit_with(host, "User=collectd", *lines)
    host.run("useradd -r collectd; chown -R collectd /var/lib/collectd")


@runs_on(SERVER)
def test_a_daemon_of_its_own_user_works_after_the_steps_that_enable_names(host):
    as_own_user(host)
    output = host.run(f"{SETUP} enable --now capabilities")
    assert "perf_event_paranoid is 3" in output and "usermod -aG render" in output
    found = host.doctor("--user collectd")
    assert any("perf_event_paranoid is 3" in text for text in found["failed"])
    assert sum(text.startswith("node: ") for text in found["warning"]) == 2
    assert not any("grant CAP_SYS_PTRACE" in text for text in complaints(found))

    follow_advice(host, output)
    assert "run:" not in host.run(f"{SETUP} enable --now capabilities").lower()
    for gpu in host.gpus:
        gpu.load("render", 40, name="ffmpeg")
    since = host.now()
    for gpu in host.gpus:
        for owner in ({}, {"process": "ffmpeg"}):
            file = rrd.file_of(gpu, "percent-busy-render", **owner)
            assert rrd.mean_since(gpu, file, since) == approx(40, abs=2)

    # That load came from the clients: on 6.12, i915's events need the guard.
    assert "Without CAP_SYS_ADMIN" in output
    assert "[perf_event]" not in open_files(host)
    found = complaints(host.doctor())
    assert found and all("CAP_SYS_ADMIN" in text for text in found)
    unit_with(host, "User=collectd", "AmbientCapabilities=CAP_SYS_ADMIN")
    host.run("systemctl restart collectd")
    host.wait_for(lambda: "[perf_event]" in open_files(host), "open events")
    assert not complaints(host.doctor()) + complaints(host.doctor("--user collectd"))


@runs_on(SERVER)
def test_a_daemon_of_its_own_user_keeps_a_ledger(host, record_property):
    bills = ledger.Bills(host, record_property)
    ledger.keep(host, "process")
    host.run(f"systemctl stop collectd; rm -r $(dirname {ledger.FILE})")
    as_own_user(host)
    follow_advice(host, host.run(f"{SETUP} enable --now capabilities"))
    host.wait_for(lambda: not host.attempt(f"test -s {ledger.FILE}")[0], "the ledger")
    options, true_s = ledger.steady(10)
    for gpu in host.gpus:
        name = f"on-{gpu.card.driver}"
        assert gpu.load("render", name=name, **options).wait() == 0
        bills.read(name, "process", name, true_s)
    assert host.run(f"stat -c '%a %U' {ledger.FILE}") == "600 collectd\n"
    bills.check()


@runs_on(MINI_PC)
def test_a_daemon_without_a_status_is_checked_with_its_own_capabilities(host):
    granted = "CAP_SYS_PTRACE CAP_DAC_READ_SEARCH"
    as_own_user(host, f"AmbientCapabilities={granted}")
    host.run("systemctl stop collectd; rm -r /run/collectd-intel-gpu")
    host.run(f"rm {DROP_INS}/intel_gpu.conf; systemctl daemon-reload")
    host.run("systemctl start collectd")
    host.gpu.load("render", 40)
    [warning] = complaints(host.doctor())
    assert "keeps no status" in warning
    found = host.doctor("--user collectd")
    assert "pmu" in {text.partition(":")[0] for text in found["failed"]}
    assert any(text.startswith("clients: ") for text in found["ok"])


@runs_on(MINI_PC, core=True)
def test_writers_listen_after_a_boot_with_no_address(host):
    host.restorable = False
    host.run(f"touch /etc/collectd/passwd; {SETUP} enable prometheus central")
    host.reboot()
    assert not host.run("ip -o address show scope global")
    assert not complaints(host.doctor())
    page = host.run(f"curl -sS http://{host.add_address()}:9103/metrics")
    assert f'collectd_intel_gpu_gauge{{intel_gpu="{host.gpu.instance}"' in page
    assert ":25826" in host.run("ss -Hlun")

    host.run(f"ip link delete lan; rm {DROP_INS}/intel_gpu-*; systemctl stop collectd")
    assert host.run("ip -4 -o address").count("inet") == 1
    host.run("systemctl daemon-reload; systemctl start collectd")
    [failure] = host.doctor()["failed"]
    assert "does not listen on port 9103" in failure
    host.run(f"{SETUP} enable --now prometheus")
    assert not complaints(host.doctor())
