"""The plugin's block, as the real collectd's scanner hands it over."""

import contextlib
import re

import pytest
from harness import Collectd, Daemon, Refused, plugin_config
from pytest import approx
from sim import paths
from stores import wait_until

CLEAN = """Device "0000:03:00.0"
MetricGroup "ComputeBasic"
SamplePeriod 0.01
Metric "XveActive"
Statistics "mean" "peak"
ReportByEngine true
"""
SPELLINGS = {
    "quoted": CLEAN.replace("0.01", '"0.01"').replace("true", '"true"'),
    "unit": CLEAN.replace("0.01", '"10ms"').replace("true", "on"),
    "exponent": CLEAN.replace("0.01", "1.0e-2").replace("true", "True"),
    "upper": CLEAN.upper(),
    "lower": CLEAN.lower(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare": CLEAN.replace('"0000:03:00.0"', "0000_03_00_0").replace('"', ""),
    "lines": CLEAN.replace('"mean" ', '"mean"\nStatistics '),
    "blocks": CLEAN.replace("Metric ", "</Plugin>\n<Plugin Intel_GPU>\nMetric "),
}


def outcome(machine, config):
    m = machine("a770")
    m.gpu.load(render=0.5)
    with Collectd(m, config, interval=1) as d:
        return d.step(2), m.level_zero[m.gpu].tiles[0].stream.period_s


def test_every_spelling_gives_the_result_of_the_clean_form(machine):
    reading, period_s = outcome(machine, CLEAN)
    assert 0.005 < period_s <= 0.01
    assert reading["intel_gpu-0000_03_00_0/percent-engine-rcs0"] == approx(50)
    assert set(reading.under("intel_gpu-0000_03_00_0/percent-counter")) == {
        "-XveActive",
        "_peak-XveActive",
    }
    assert not reading.under("intel_gpu-0000_00_02_0")
    for name, config in SPELLINGS.items():
        assert outcome(machine, config) == (approx(reading), period_s), name


MISTAKES = {
    "SamplePeriod 0,5": ["SamplePeriod 0 5", "2 values", "decimal point, as in 0.5"],
    'SamplePeriod "0,5"': ['SamplePeriod "0,5"', "not a time"],
    "SamplePeriod 5": ["SamplePeriod 5", "out of range", "0.0001 to 4"],
    'SamplePeriod "nan"': ['SamplePeriod "nan"'],
    "Device 0000:03:00.0": ["Device 0 3 0", "quotes", '"0000:03:00.0"'],
    "Device 8086:e20b": ["Device 8086", '"8086:e20b"'],
    'Device "card0"': ['Device "card0"', "not a PCI address"],
    'Device "/(/"': ['Device "/(/"', "bad regular expression"],
    'Metric "/[/"': ['Metric "/[/"', "bad regular expression", '"/^XVE_/"'],
    'Metric "A,B"': ['Metric "A,B"', "own quotes"],
    'MetricGroups "A"': ['unknown key "MetricGroups"', "MetricGroup RotateGroups"],
    'Metri "A"': ['unknown key "Metri"'],
    'MetricGroup "A" "none"': ['MetricGroup "A" "none"', "alone"],
    'Statistics "max"': ['Statistics "max"', '"mean" "peak" "total"'],
    "ReportByEngine 1": ["ReportByEngine 1", "true or false"],
    "ReleaseAfterIdle on": ["ReleaseAfterIdle true", "seconds"],
    "MaxClients 1.5": ["MaxClients 1.5", "whole number"],
    'Ledger "/var/lib/"': ['Ledger "/var/lib/"', "usage.db", '"none"'],
    "LedgerDays 0": ["LedgerDays 0", "1 to 36500"],
    'ClientsBy "tile"': ['ClientsBy "tile"', '"container"'],
    'OperationsPerSlot "fp8" 2': ['OperationsPerSlot "fp8" 2', "xmx_fp16"],
    "Interval 5": ["Interval", "<LoadPlugin intel_gpu>"],
    "<GPU 0000:00:02.0>\n</GPU>": ["GPU 0 0 2", "quotes"],
    '<GPU "00:02.0">\nClientsBy "user"\n</GPU>': ["ClientsBy", "out of the <GPU>"],
    '<Card "00:02.0">\nMetric "A"\n</Card>': ["<Card>", '<GPU "selector">'],
}


def test_each_mistake_stops_collectd_and_names_the_key_and_the_form(machine):
    with pytest.raises(Refused) as refusal:
        Collectd(machine("n100"), "\n".join(MISTAKES)).start()
    lines = re.findall(r"intel_gpu: (.*)", str(refusal.value))
    assert len(lines) == len(MISTAKES), lines
    for line, words in zip(lines, MISTAKES.values()):
        assert [word for word in words if word not in line] == [], line


@pytest.mark.parametrize(
    "config, expected",
    [
        (None, {"0000_00_02_0", "0000_03_00_0"}),
        ("IgnoreSelected true", {"0000_00_02_0", "0000_03_00_0"}),
        ('Device "8086:56a0"', {"0000_03_00_0"}),
        ('Device "/:03:/"\nIgnoreSelected true', {"0000_00_02_0"}),
        ('Device "09:00.0"', set()),
    ],
)
def test_devices_are_selected_as_elsewhere_in_collectd(machine, config, expected):
    with Collectd(machine("a770"), config) as d:
        assert {name.split("/")[0].split("-")[1] for name in d.step(3)} == expected
        assert len(d.logged("leave none")) == (0 if expected else 1)


@pytest.mark.parametrize("uncommented", [False, True])
def test_the_example_file_works(machine, uncommented):
    text = (paths.SOURCE / "conf/intel_gpu.conf").read_text()
    if uncommented:
        text = re.sub(r"(?m)^( +)#(?=[<A-Z]|  )", r"\1", text)
        text = text.replace('PauseGroup "render"', 'PauseGroup "root"')
    m = machine("b580")
    m.gpu.load(compute=0.5)
    m.level_zero[m.gpu].set(GPU_BUSY=50)
    extra = f'Interval 10\nPluginDir "{paths.PLUGIN_DIR}"\n{text}'
    with Collectd(m, load_plugin=False, extra=extra) as d:
        series = d.step().series(m.gpu)
    assert series["percent/counter-GPU_BUSY"] == approx(50)
    assert ("percent/counter_peak-GPU_BUSY" in series) == uncommented


@pytest.mark.parametrize("name", ["a770", "b580"])
def test_collectd_T_prints_real_rates(machine, name, tmp_path):
    m = machine(name)
    m.gpu.load(render=0.75)
    m.level_zero[m.gpu].set(clock_mhz=2000)
    wanted = {
        "percent-busy-render": 75,
        "operations_per_second-counter-GpuCoreClocks": 2e9,
    }
    sleeps = []

    def written(series):
        files = tmp_path.glob(f"*/*{m.gpu.instance}/{series}-2*")
        rows = [row for file in files for row in file.read_text().split()[1:]]
        return [float(row.split(",")[1]) for row in rows]

    def sleep(call):
        """The second is the writers' time, which stepped time would cut to nothing."""
        if sleeps:
            with contextlib.suppress(AssertionError):
                wait_until(lambda: all(map(written, wanted)), 20)
        sleeps.append(call)
        m.clock.advance_ns(call.args[0])

    m.server.handle("sleep", sleep)
    csv = f'LoadPlugin csv\n<Plugin csv>\nDataDir "{tmp_path}"\n</Plugin>\n'
    result = Daemon(m, plugin_config('MetricGroup "ComputeBasic"') + csv).read_once()
    assert result.returncode == 0 and len(sleeps) == 2, result.stderr
    for series, value in wanted.items():
        assert written(series) == [approx(value)]


def test_a_missing_stock_type_is_named(machine, tmp_path):
    (tmp_path / "own.db").write_text("gauge value:GAUGE:U:U\n")
    result = Daemon(
        machine("n100"), f'TypesDB "{tmp_path}/own.db"\n{plugin_config()}'
    ).read_once()
    assert result.returncode == 1
    assert 'the type "percent" is missing' in result.stdout + result.stderr
