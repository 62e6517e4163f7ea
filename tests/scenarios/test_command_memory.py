"""intel-gpu-metrics when memory runs out."""

import errno

from sim import paths

# Sets of values grow by realloc, both in the collector and in the command.
GROWTHS = ("alloc", "realloc@intel-gpu-metrics*")


def test_values_that_are_lost_are_an_error(machine):
    m = machine("b580")
    m.gpu.load(render=0.5)
    m.ration()
    command = [paths.COMMAND, "watch", "--once", "-g", "ComputeBasic"]
    whole = len(m.run(command).stdout.splitlines())
    said = 0
    for skip in range(len(m.activity.find(*GROWTHS))):
        fault = m.activity.fail(*GROWTHS, errno.ENOMEM, skip=skip)
        result = m.run(command)
        fault.end()
        assert result.returncode == 1 or len(result.stdout.splitlines()) == whole
        said += "memory is short" in result.stderr
    assert said >= 4
