"""intel-gpu-metrics doctor, with the real collectd as the judge."""

import os
import re
import socket

import pytest

from harness import Collectd, Daemon
from harness.daemon import plugin_config
from harness.doctor import doctor, texts
from sim import paths

GROUP = 'MetricGroup "ComputeBasic"\n'
OUR_FOLDER = f'PluginDir "{paths.PLUGIN_DIR}"\n'
TYPES = "/usr/share/collectd/types.db"


def block(text):
    return f"<Plugin intel_gpu>\n{text}\n</Plugin>\n"


SPELLINGS = [
    *map(
        block,
        [
            "SamplePeriod 0,5",
            "SamplePeriod = .5 # half",
            "SamplePeriod 1e3",
            "SamplePeriod 1.0e-1",
            "SamplePeriod 1.0e1",
            "SamplePeriod 100ms",
            "MaxClients 0x10\r",
            "MaxClients 0600",
            "MaxClients",
            "ReportByEngine True",
            "Device 0000:03:00.0",
            "Device /03/",
            'Device \\\n  "0000:03:\\\n    00.0"',
            'Device "03:00\\.0',
            "Metric a-b",
            "Metric a::b",
            "Metric on",
            "Statistics \u201cmean\u201d 'peak'",
            '<GPU "03:00.0">\n</GPU>',
            '<GPU "03:00.0">\nMaxClients 3\n</GPU>',
            '<GPU "03:00.0">\n</gpu>',
            "<Empty>\n</Empty>",
            '<GPU "03:00.0"> ReportByEngine on </GPU>',
        ],
    ),
    "\ufeff" + block("MaxClients 3"),
    block("MaxClients 3").rstrip(),
    block("MaxClients 3") + "# no newline",
    "<Plugin intel_gpu>\n",
    "</Plugin>\n",
    "<Other>\nListen ::\nServer 10.0.0.1:25826\n</Other>\n",
    "",
    'TypesDB "$DIR/own.db"\n',
    'TypesDB "$DIR/missing.db"\n',
    f'TypesDB "$DIR/missing.db" "{TYPES}"\n',
    f'TypesDB "{TYPES}"\nTypesDB "$DIR/own.db"\n',
    'Include "$DIR/missing.conf"\n',
    'Include "$DIR/part.conf"\n',
    'Include "$DIR/d/*.off"\n',
    'Include "$DIR/d/*.conf"\n',
    'Include "$DIR/d"\n',
    '<Include "$DIR/d">\nFilter "*.conf"\n</Include>\n',
    '<Include "$DIR/d/*">\nFilter "*.conf"\n</Include>\n',
]


def test_a_file_is_refused_exactly_if_collectd_refuses_it(machine):
    m = machine(gpus=[])
    verdicts = {}
    for text in SPELLINGS:
        daemon = Daemon(m, plugin_config(None) + 'Include "$DIR/part.conf"')
        folder = daemon.folder
        (folder / "part.conf").write_text(text.replace("$DIR", str(folder)))
        (folder / "own.db").write_text("power a:GAUGE:U:U, b:GAUGE:U:U\n")
        (folder / "d").mkdir()
        for name, key in [("a.conf", "MaxClients"), ("b.off", "No"), (".c.conf", "No")]:
            (folder / "d" / name).write_text(block(f"{key} 3"))
        report = doctor(m, "-c", folder / "collectd.conf")
        verdicts[text] = (
            not texts(report, "failed", "config"),
            daemon.read_once().returncode == 0,
        )
    assert not {text: pair for text, pair in verdicts.items() if pair[0] != pair[1]}
    assert len(set(verdicts.values())) == 2


def test_mistakes_have_their_file_and_line(machine, tmp_path):
    m = machine("a770")
    main, part = tmp_path / "collectd.conf", tmp_path / "part.conf"
    main.write_text(f'{OUR_FOLDER}LoadPlugin intel_gpu\nInclude "{tmp_path}/p*.conf"\n')
    part.write_text(block('Metric \\\n "a"\nSamplePeriod 9\nMaxClients = 3\nFrob 1'))
    report = doctor(m, "-c", main)
    places = [text.partition(": ")[0] for text in texts(report, "failed")]
    assert places == [f"{part}:4", f"{part}:6"] and report["series"] is None
    assert f"{part}:5: collectd skips" in texts(report, "warning", "config")[0]


def test_what_collectd_would_pass_over_in_silence(machine, tmp_path):
    m = machine(gpus=[])
    file = tmp_path / "collectd (copy).conf"
    load = "LoadPlugin intel_gpu\n"
    for text, level, message in [
        ("Interval 5\n", "failed", "not loaded"),
        ("# old\rLoadPlugin intel_gpu\r", "failed", "CR alone"),
        (block("MaxClients 3") + load, "failed", "ignores this block"),
        ("AutoLoadPlugin true\n" + block("MaxClients 3"), "ok", "of 10 s"),
        ("Interval 5\n" + load + "Interval 7\n", "ok", "of 5 s"),
        ("<LoadPlugin intel_gpu>\nInterval 2\n</LoadPlugin>\n", "ok", "of 2 s"),
        ('<LoadPlugin intel_gpu>\nInterval "2"\n</LoadPlugin>\n', "warning", "quotes"),
    ]:
        file.write_text(text if "\r" in text else OUR_FOLDER + text)
        assert message in texts(doctor(m, "-c", file), level, "config")[0]
    assert "No such file" in texts(doctor(m, "-c", tmp_path / "no"), "failed")[0]


@pytest.mark.parametrize(
    "name, config",
    [
        ("n100", "ReportByEngine true"),
        ("b580", 'ClientsBy "process" "user"'),
        ("b580", GROUP + 'Statistics "mean" "peak" "total"'),
        ("max", GROUP + 'Metric "/^Gpu/"'),
    ],
)
def test_the_count_of_series_is_what_collectd_dispatches(machine, name, config):
    m = machine(name)
    m.processes.spawn("ffmpeg").open(m.gpu, system=1 << 20).load(copy=0.5)
    d = Collectd(m, config, interval=2)
    before = doctor(m, "-c", d.folder / "collectd.conf")
    with d:
        if GROUP in config:
            m.level_zero.wait_for_streams()
        dispatched = len(d.step(4))
        opens = m.level_zero[m.gpu].tiles[0].opens if GROUP in config else 0
        during = doctor(m, "-c", d.folder / "collectd.conf")
        if GROUP in config:
            assert m.level_zero[m.gpu].tiles[0].opens == opens
            assert "collectd has the stream" in texts(during, "ok", "counters")[0]
    assert before["healthy"] and during["healthy"]
    assert before["series"] == during["series"] == dispatched


@pytest.mark.parametrize("name", ["n100", "meteor-lake", "lunar-lake", "b580"])
def test_a_gpu_at_rest_is_checked_and_all_its_series_are_counted(machine, name):
    m = machine(name)
    d = Collectd(m, interval=2)
    report = doctor(m, "-c", d.folder / "collectd.conf")
    assert texts(report, "ok", "pmu")
    with d:
        at_rest = d.step(4)
        m.gpu.load(render=0.5)
        assert report["series"] == len({*at_rest, *d.step(4)})


def test_a_gpu_at_rest_does_not_hide_a_missing_privilege(machine):
    m = machine("b580")
    m.kernel.run_as(1000)
    d = Collectd(m)
    report = doctor(m, "-c", d.folder / "collectd.conf")
    assert texts(report, "failed", "pmu")


@pytest.mark.parametrize("trouble", ["user", "libraries", "driver", "profiler"])
def test_reasons_are_those_that_the_plugin_logs(machine, trouble):
    m = machine("a770")
    m.gpu.load(render=0.5)
    if trouble == "user":
        m.kernel.run_as(1000)
    elif trouble == "libraries":
        m.level_zero.metrics_libraries = False
    elif trouble == "driver":
        m.level_zero.install(0)
    else:
        m.level_zero[m.gpu].tiles[0].held = "oa"
    with Collectd(m, GROUP) as d:
        m.wait_for(
            lambda: d.step()
            and d.logged("warning", "counters") + d.logged("error", "counters")
        )
    report = doctor(m, "-c", d.folder / "collectd.conf")
    assert texts(report, "failed", "counters") and texts(report, "fact", "library")
    for text in texts(report, "failed"):
        assert d.logged(text.partition(": ")[2])


def test_counters_that_nobody_asked_for_are_a_note(machine):
    m = machine("a770")
    m.level_zero.install(0)
    report = doctor(m, "--strict")
    assert report["healthy"] and texts(report, "note", "counters")
    assert not texts(report, "fact", "library")
    assert not doctor(m, "--group", "ComputeBasic")["healthy"]


def test_clients_that_nobody_asked_for_only_warn(machine):
    m = machine("a770")
    m.processes.spawn("ffmpeg").open(m.gpu)
    m.kernel.run_as(1000, "sys_admin")
    report = doctor(m)
    assert report["healthy"] and texts(report, "warning", "clients")


def test_a_stream_that_opens_but_is_dead(machine):
    m = machine("b580")
    m.level_zero.fail("zetMetricGroupCalculateMetricValues")
    assert "no reports" in texts(doctor(m, "-g", "ComputeBasic"), "failed")[0]


def test_a_wedged_gpu_is_not_taken_for_a_missing_driver(machine):
    m = machine("b580")
    m.level_zero[m.gpu].libraries = []
    m.gpu.wedged = True
    assert "wedged or lost" in texts(doctor(m), "note", "counters")[0]


def test_the_holder_of_the_stream_is_named(machine):
    m = machine("b580")
    m.level_zero[m.gpu].tiles[0].held = "oa"
    m.tree.file("/proc/4321/comm", "vtune")
    m.tree.link("/proc/4321/fd/7", "anon_inode:[xe_oa]")
    assert "vtune (pid 4321)" in texts(doctor(m), "fact", "holder")[0]


def test_a_gpu_without_a_driver(machine):
    m = machine("b580")
    m.unbind(m.gpu)
    report = doctor(m)
    assert "no Intel GPU is bound" in texts(report, "failed")[0]
    assert "xe.force_probe=e20b" in texts(report, "warning", "driver")[0]


def test_a_report_has_facts_and_no_names(machine, tmp_path):
    m = machine("b580")
    file = tmp_path / "alice" / "collectd.conf"
    file.parent.mkdir()
    file.write_text(f'LoadPlugin intel_gpu\nInclude "{file.parent}/gone"\n')
    m.tree.file("/proc/cmdline", "root=/dev/alice-vg xe.force_probe=*")
    command = [paths.COMMAND, "doctor", "--report", "-c", file]
    text = m.run(command, {"ZE_OWN_PATH": "/home/alice/lib.so"}).stdout
    for fact in ["Linux 7.2", "observation_paranoid = 1", "xe.force_probe", "lib.so"]:
        assert fact in text
    assert "alice" not in text and socket.gethostname() not in text.split()


def test_kernel_options_that_are_off_are_named(machine):
    m = machine("b580")
    m.tree.file(
        "/boot/config-7.2.0",
        "CONFIG_PERF_EVENTS=y\nCONFIG_PERF_EVENTS_INTEL_RAPL=m\nCONFIG_DRM_XE=m\n"
        "# CONFIG_HWMON is not set\nCONFIG_PCIEAER_INJECT=m\nCONFIG_DRM_I915=m",
    )
    facts = " ".join(texts(doctor(m, "--report"), "fact", "kernel"))
    assert re.findall(r"without (\w+)", facts) == ["CONFIG_HWMON", "CONFIG_PCIEAER"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_as_another_user(machine, tmp_path):
    m = machine(gpus=[])
    file = tmp_path / "collectd.conf"
    file.write_text("LoadPlugin intel_gpu\n")
    file.chmod(0o600)
    report = doctor(m, "--user", "nobody", "-c", file)
    assert "Permission denied" in texts(report, "failed", "config")[0]
    assert "not root" in texts(report, "fact", "privileges")[0]
    result = m.run([paths.COMMAND, "doctor", "--user", "no-such-user"])
    assert result.returncode == 2 and "no user" in result.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root takes a lease before collectd")
def test_a_daemon_that_starts_during_the_check_waits_for_the_stream(machine):
    m = machine("b580")
    gate = m.activity.block("read", "*/temp2_input", times=1)
    process = m.start([paths.COMMAND, "doctor", "-g", "ComputeBasic"])
    m.wait_for(lambda: gate.waiting)
    with Collectd(m, GROUP) as d:
        assert d.logged("lent to another program") and not d.logged("warning")
        gate.open()
        assert process.wait(30) == 0
        d.step_until(lambda got: "percent/eu-active" in got.series(m.gpu))
