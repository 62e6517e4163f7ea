"""Hardware counters through Intel's driver, under the unit as it is shipped."""

from guest.marks import needs_metrics_libraries
from host import rrd
from host.marks import SERVER, runs_on
from pytest import approx

pytestmark = needs_metrics_libraries

BUSY = {"i915": "percent-counter-GpuBusy", "xe": "percent-counter-GPU_BUSY"}


@runs_on(SERVER)
def test_auto_streams_the_load_that_was_set(host, record_property):
    host.add_level_zero()
    for gpu in host.gpus:
        gpu.load("render", 40)
    host.configure('MetricGroup "auto"')
    log = f"journalctl -u collectd -o cat _PID={host.collectd_pid}"
    host.wait_for(lambda: host.run(log).count("streaming") == 2, "both streams")
    since = host.now()
    for gpu in host.gpus:
        stored = rrd.mean_since(gpu, rrd.file_of(gpu, BUSY[gpu.card.driver]), since)
        record_property(gpu.card.name, stored)
        assert stored == approx(40, abs=2)
    assert f"{host.gpus[1].address}: counters: streaming auto" in host.run(log)
    for user in ("root", "tenant"):
        found = host.doctor(user=user)
        assert not found["failed"] + found["warning"]
        assert sum(text.startswith("counters: ") for text in found["ok"]) == 2


@runs_on(SERVER)
def test_a_library_that_the_metrics_libraries_need_is_named(host):
    host.add_level_zero()
    host.run("rm /usr/local/lib/libdrm.so.2; ldconfig")
    failures = " ".join(host.doctor("--group auto")["failed"])
    assert "install libdrm2" in failures and "install intel-" not in failures
