"""Faults that once led to a wrong value or a lasting loss."""

import errno

import pytest
import stage

from harness import Collectd

CONFIG = 'ClientsBy "process"'


def test_a_lack_of_memory_at_the_start_does_not_last(machine):
    m = machine("b580")
    m.ration()
    m.activity.fail("alloc", "*", errno.ENOMEM, skip=2, times=2)  # after the config
    with Collectd(m, CONFIG) as d:
        assert d.logged("out of memory; trying again")
        assert not d.first and d.step().series(m.gpu)["gauge/up-sysfs"] == 1


@pytest.mark.parametrize("name", ["meteor-lake", "b580"])
@pytest.mark.parametrize("clients_fail_first", [False, True])
def test_no_work_is_counted_by_both_pmu_and_clients(machine, name, clients_fail_first):
    m = machine(name)
    stage.set_stage(m)
    with Collectd(m, CONFIG, 10) as d:
        if clients_fail_first:
            m.activity.fail("read", "*/fdinfo/*", errno.ENOMEM, times=1)
        d.step()
        fault = m.activity.fail("perf_read", f"{m.gpu.driver}*", errno.EIO, times=1)
        total = d.step(4).series(m.gpu)["duration/busy_total-compute"]
        assert fault.hits and 15 <= round(total, 6) <= 25
