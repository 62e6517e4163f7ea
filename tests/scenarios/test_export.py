"""export: the plugin's settings, series and ledger, without collectd."""

import fcntl
import os
import re
import resource
import subprocess
import termios
from pathlib import Path

import pytest
from harness import Collectd, ledger
from harness.doctor import doctor, texts
from harness.exporter import Exporter, configuration, values_of
from harness.reading import series_of
from harness.threads import workers_wait
from pytest import approx
from sim import paths

BILLS = 'ClientsBy "process"\nAccounting true'
OWN_FILE = "/etc/intel-gpu-metrics.conf"


def install(m, path, text):
    file = Path(m.tree.real(path))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def run(m, *words, **options):
    return m.run([paths.COMMAND, "export", "--format", "prometheus", *words], **options)


def of(page, gpu, **part):
    return series_of(values_of(page), gpu.instance, **part)


@pytest.mark.parametrize("name", ["a770", "b580", "max"])
def test_it_gives_the_series_of_the_plugin(machine, name):
    block = f'{BILLS}\nLedger "none"\nReportByEngine true'
    first, second = machine(name), machine(name)
    for m in (first, second):
        m.processes.spawn("app").open(m.gpu).load(copy=0.4)
    with Collectd(first, block) as d:
        dispatched = d.step(3)
    with Exporter(second, config=configuration(block)) as export:
        page = export.step(3)
    assert set(values_of(page)) == set(dispatched)
    assert of(page, second.gpu)["percent/busy-copy"] == approx(40)
    assert of(page, second.gpu, process="app")["duration/used"] == approx(12)


def test_what_is_no_longer_known_leaves_the_file(machine):
    m = machine("b580")
    app = m.processes.spawn("app")
    app.open(m.gpu).load(render=0.5)
    with Exporter(m, config=configuration('ClientsBy "process"')) as export:
        working = export.step(2)
        assert of(working, m.gpu, process="app") and of(working, m.gpu).under("power/")
        app.exit()
        asleep = export.step(4)
        assert m.gpu.pm.suspended and not m.gpu.pm.wakeups
        assert "-app" not in asleep and not of(asleep, m.gpu).under("power/")
        assert "collectd_load" not in working + asleep

        m.unbind(m.gpu)
        heading, line = export.step().splitlines()
        assert heading == "# TYPE collectd_load_shortterm gauge"
        assert line.startswith('collectd_load_shortterm{instance="sim"} ')
        assert "the GPU is gone" in export.log
        m.bind(m.gpu)
        assert of(export.step(3), m.gpu)["percent/busy-render"] == 0
    assert not list(export.folder.iterdir())
    assert not m.take_reports()


def test_lines_for_influxdb_have_the_time_of_their_read(machine):
    m = machine("b580")
    m.gpu.load(render=0.25)
    with Exporter(m, "-n", "5", config=configuration(), form="influx") as export:
        lines = export.step(2, seconds=5).splitlines()
    rows = {name: (value, time) for name, value, time in map(str.split, lines)}
    (time,) = {int(time) for _, time in rows.values()}
    assert abs(time - m.clock.wall_ns) < 1000
    tags = f"host=sim,instance={m.gpu.instance}"
    for name, expected in [
        (f"intel_gpu_value,{tags},type=percent,type_instance=busy-render", 25),
        (
            f"intel_gpu_seconds,{tags},type=duration,type_instance=busy_total-render",
            2.5,
        ),
    ]:
        assert float(rows[name][0].removeprefix("value=")) == approx(expected)
    assert export.out.exists()


def package_lines(text):
    return re.findall(r'(?m)^.*temperature.*=["]?package\b.*', text)


@pytest.mark.parametrize("form", ["prometheus", "influx"])
def test_a_value_that_came_late(machine, form):
    """Prometheus' text has no place for it beside the new one."""
    m = machine("b580")
    m.gpu.load(render=0.5)
    m.timers.are_punctual = False  # or a look between the reads would be late
    with Exporter(m, config=configuration(), form=form) as export:
        export.step(2)
        m.clock.patience = 2
        gate = m.activity.block("read", f"{m.gpu.pci_path}/*/temp2_input")
        assert not package_lines(export.step())
        m.advance(1)
        gate.open()
        m.wait_for(lambda: not gate.waiting and workers_wait(export.process.pid))
        m.clock.patience = 20
        lines = package_lines(export.step(seconds=9))
    if form == "prometheus":
        assert len(lines) == 1
    else:
        late, own = (int(line.split()[2]) / 1e9 for line in lines)
        assert own - late == approx(9.5, abs=0.51)


def test_the_ledger_goes_on_from_collectd_and_back(machine):
    m = machine("b580")
    m.processes.spawn("app").open(m.gpu).load(compute=0.5)
    file = m.root / "base/intel_gpu/usage.db"
    config = configuration(BILLS, f'BaseDir "{m.root}/base"')
    with Exporter(m, config=config) as export:
        export.step(2)
    with Collectd(m, f'{BILLS}\nLedger "{file}"') as d:
        d.step(2)
    with Exporter(m, config=config) as export:
        export.step(2)
    (owner,) = ledger.bill("--until", "2100-01-01", file)["owners"]
    assert (owner["name"], owner["used_s"]) == ("app", approx(30))
    assert (m.root / "base").stat().st_mode & 0o005 == 0o005


def test_its_own_file_comes_before_collectds(machine):
    m = machine("b580")

    def host():
        with Exporter(m) as export:
            return export.step().split('instance="')[1].split('"')[0]

    install(m, "/etc/collectd/collectd.conf", 'Hostname "unused"\nLoadPlugin cpu\n')
    assert host() != "unused"
    others = 'PluginDir "/none"\nTypesDB "/none"\nLoadPlugin absent\nHostname "one"'
    install(m, "/etc/collectd/collectd.conf", configuration(before=others))
    assert host() == "one"
    install(
        m, OWN_FILE, 'Hostname "two"\n<Plugin intel_gpu>\nMaxClients 8\n</Plugin>\n'
    )
    assert host() == "two"


@pytest.mark.parametrize(
    "config, words, seconds",
    [
        (configuration(before="Interval 30"), (), 30),
        (configuration(before="Interval 30"), ("-n", "2"), 2),
        ("<Plugin intel_gpu>\nMaxClients 8\n</Plugin>\nInterval 20\n", (), 20),
        ("Interval 5", (), 5),
        ("", (), 10),
    ],
)
def test_the_interval(machine, config, words, seconds):
    m = machine("b580")
    with Exporter(m, *words, config=config) as export:
        export.out.unlink()
        export.advance(seconds - 0.5, lambda: True)
        assert not export.out.exists()
        assert export.step(seconds=0.5)


def test_mistakes_stop_it_at_once_and_touch_nothing(machine, tmp_path):
    m = machine("b580")
    config, out = tmp_path / "a.conf", tmp_path / "old.prom"
    out.write_text("old")
    (tmp_path / "link").symlink_to(out)
    os.mkfifo(tmp_path / "pipe")
    for text, file, message in [
        (configuration("Frob 1"), out, "a.conf:4: "),
        (configuration(BILLS, f'BaseDir "/tmp/{"x" * 250}"'), out, "a shorter path"),
        (configuration(), tmp_path / "none/a.prom", "make its folder"),
        (configuration(), tmp_path / "link", "name a plain file"),
        (configuration(), tmp_path / "pipe", "name a plain file"),
        (configuration(), tmp_path, "name a plain file"),
    ]:
        config.write_text(text)
        result = run(m, "-c", config, "-o", file)
        assert result.returncode == 1 and message in result.stderr, result.stderr
    assert "No such file" in run(m, "-c", tmp_path / "absent").stderr
    assert out.read_text() == "old" and len(list(tmp_path.iterdir())) == 4


def test_a_file_that_cannot_be_written_goes_and_comes_back(machine):
    m = machine("b580")
    with Exporter(m) as export:
        usual = resource.prlimit(export.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(export.process.pid, resource.RLIMIT_FSIZE, (3000, usual[1]))
        export.advance(10, lambda: "cannot write" in export.log)
        assert not list(export.folder.iterdir())
        (failure,) = texts(doctor(m), "failed", "export")
        assert "cannot write its file: File too large" in failure
        resource.prlimit(export.process.pid, resource.RLIMIT_FSIZE, usual)
        assert values_of(export.step()) and "writing works again" in export.log
        assert not texts(doctor(m), "failed", "export")


def test_the_file_is_replaced_and_not_rewritten(machine):
    m = machine("b580")
    with Exporter(m) as export, export.out.open() as held:
        first, victim = export.out.read_text(), m.root / "victim"
        Path(f"{export.out}.draft").symlink_to(victim)
        export.advance(10, lambda: export.out.read_text() != first)
        assert held.read() == first and not victim.exists()


def start_printing(m, form, *words):
    command = [paths.COMMAND, "export", "--format", form, "-n", "0.1", *words]
    return m.start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_pages_are_printed_until_the_reader_goes(machine):
    m = machine("b580", real_time=True)
    process = start_printing(m, "prometheus")
    for _ in range(3):
        assert values_of("".join(iter(process.stdout.readline, "\n")))
    process.stdout.close()
    assert process.wait(30) == 1 and "Broken pipe" in process.stderr.read()


def test_a_reader_that_stalls_gets_whole_lines_and_holds_up_no_stop(machine):
    m = machine("max", real_time=True)
    process = start_printing(m, "influx")
    fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 4096)
    m.wait_for(lambda: any(fcntl.ioctl(process.stdout, termios.FIONREAD, bytes(4))))
    process.terminate()
    assert process.wait(30) == 0
    text = process.stdout.read()
    assert text.endswith("\n") and {len(l.split()) for l in text.splitlines()} == {3}


def test_it_opens_no_port_and_lends_the_counters(machine):
    m = machine("b580", real_time=True)
    m.gpu.load(compute=0.5)
    m.level_zero[m.gpu].set(XVE_ACTIVE=60)

    def active():
        return of(export.out.read_text(), m.gpu).get("percent/eu-active")

    config = configuration('MetricGroup "ComputeBasic"')
    with Exporter(m, "-n", "0.5", config=config) as export:
        m.wait_for(lambda: active() == approx(60))
        links = [
            os.readlink(fd) for fd in Path(f"/proc/{export.process.pid}/fd").glob("?")
        ]
        tables = "".join(Path(f"/proc/net/{n}").read_text() for n in ("tcp", "udp"))
        assert not [l for l in links if "socket" in l and f" {l[8:-1]} " in tables]
        assert (
            m.run([paths.COMMAND, "watch", "--once", "-g", "ComputeBasic"]).returncode
            == 0
        )
        m.level_zero[m.gpu].set(XVE_ACTIVE=30)
        m.wait_for(lambda: active() == approx(30))


def test_doctor_and_usage_find_it(machine):
    m = machine("b580")
    m.level_zero.install(0)
    with Exporter(m):
        assert "last read" in texts(doctor(m, "--strict"), "ok", "export")[0]
    m.processes.spawn("app").open(m.gpu).load(compute=0.5)
    file = install(m, OWN_FILE, configuration(BILLS, f'BaseDir "{m.root}"'))
    with Exporter(m, "-n", "20") as export:
        export.step(seconds=20)
        assert doctor(m, "--strict")["healthy"]
        file.write_text(file.read_text().replace("true", "true\nMaxClients 9"))
        (warning,) = texts(doctor(m), "warning")
        assert "other settings" in warning and "restart intel-gpu-metrics" in warning
    (failure,) = texts(doctor(m), "failed", "export")
    assert "systemctl start intel-gpu-metrics" in failure
    assert "app" in m.run([paths.COMMAND, "usage", "--until", "2100-01-01"]).stdout
