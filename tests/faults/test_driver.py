"""Each Level Zero call of the sampler goes wrong in each way, on one GPU of two."""

import math
import random

import pytest
import stage

from harness import Collectd

CALLS = """
zeInit zeDriverGet zeDriverGetProperties zeDeviceGet zeDeviceGetProperties
zeDevicePciGetPropertiesExt zeDeviceGetSubDevices zeContextCreate zetMetricGroupGet
zetMetricGroupGetProperties zetMetricGet zetMetricGetProperties
zetContextActivateMetricGroups zetMetricStreamerOpen zetMetricStreamerReadData
zetMetricGroupCalculateMetricValues zetMetricStreamerClose zeContextDestroy
""".split()
ACTIONS = ["abort", "spin", "leak", "silence", "hang"]
SAMPLE = set(zip(random.Random(stage.SEED).sample(CALLS, len(ACTIONS)), ACTIONS))
CASES = [
    pytest.param(*case, marks=() if case in SAMPLE else pytest.mark.extended)
    for case in ((call, action) for call in CALLS for action in ACTIONS)
]
CONFIG = 'MetricGroup "ComputeBasic"'
# So long that a sampler is given up after one read without an answer.
INTERVAL = 30


def counters(reading, gpu):
    got = reading.series(gpu).items()
    return {k: v for k, v in got if "/counter-" in k and "Uncertainty" not in k}


@pytest.mark.parametrize("call, action", CASES)
def test_a_call_goes_wrong(machine, call, action):
    m = machine(gpus=["b580"] * 2)
    healthy, sick = m.gpus
    with Collectd(m, CONFIG, INTERVAL) as d:
        truth = {gpu: counters(d.step(), gpu) for gpu in m.gpus}
        busy = m.level_zero[sick].tiles[0].value("GPU_BUSY")
        assert truth[sick]["percent/counter-GPU_BUSY"] == pytest.approx(busy, 1e-3)

        def is_whole(reading, gpu):
            for each in m.gpus:
                got = counters(reading, each)
                assert got == pytest.approx({k: truth[each].get(k) for k in got}, 1e-3)
            assert len(stage.children(d.pid)) <= 2
            return counters(reading, gpu).keys() == truth[gpu].keys()

        # Each stuck sampler costs real time, and so there is only one.
        sticks = action in ("spin", "hang")
        fault = m.level_zero.fail(
            call, action, gpu=sick, times=1 if sticks else math.inf
        )
        m.clock.patience = 5 if sticks else 20
        m.unbind(sick)  # its sampler ends and another starts
        m.bind(sick)
        d.step_until(lambda reading: is_whole(reading, healthy) and fault.hits)
        for _ in range(2):
            d.step_until(lambda reading: is_whole(reading, healthy))
        fault.clear()
        m.clock.patience = 20
        d.step_until(lambda reading: is_whole(reading, sick), 200)
        assert set(m.level_zero.calls) <= set(CALLS)
    if (call, action) == ("zetMetricStreamerClose", "silence"):
        m.level_zero.violations.clear()  # the stream is open only by the driver's lie
    assert not any(session.alive for session in m.level_zero.sessions)
