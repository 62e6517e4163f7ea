"""A Slurm cluster of one node, with the manual's prolog and epilog."""

from __future__ import annotations

import shlex

from guest.gpu import Gpu
from harness.manual import epilog, prolog

from .machine import Host

# One CPU poses as eight.
SLURM_CONF = """ClusterName=test
SlurmctldHost=node1(127.0.0.1)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MessageTimeout=60
MpiDefault=none
GresTypes=gpu,shard
Prolog=/etc/slurm/prolog
Epilog=/etc/slurm/epilog
PartitionName=all Nodes=node1 Default=YES
"""
INTERVAL = 30  # of slurm-cluster


def _type_of(gpu: Gpu) -> str:
    return gpu.card.name.replace("-", "_")


class Slurm:
    """collectd runs with the ready configuration `slurm-cluster`. Its counters are
    turned off unless `streams`."""

    def __init__(self, host: Host, *, streams: bool = False) -> None:
        self._host = host
        host.add_address()
        if streams:
            host.add_level_zero()
        host.reconfigure("collectd-intel-gpu-setup enable --now slurm-cluster")
        if not streams:
            host.configure('MetricGroup "none"', replacing='MetricGroup "auto"')
        gres = ",".join(f"gpu:{t}:1,shard:{t}:2" for t in map(_type_of, host.gpus))
        node = f"NodeName=node1 NodeAddr=127.0.0.1 CPUs=8 Gres={gres}\n"
        # RRD files of an earlier test's jobs may still be there.
        numbers = f"FirstJobId={int(host.now()) % 10**7}\n"
        files = {
            "slurm.conf": SLURM_CONF + node + numbers,
            "cgroup.conf": "ConstrainDevices=yes\n",
            "gres.conf": "".join(
                f"Name={name} Type={_type_of(gpu)} File={gpu.node} Count={count}\n"
                for name, count in (("gpu", 1), ("shard", 2))
                for gpu in host.gpus
            ),
            "prolog": f"#!/bin/sh\nexec >/var/log/slurm/prolog 2>&1\n{prolog()}",
            "epilog": epilog(),
        }
        for name, text in files.items():
            host.run(f"install {host.put(text)} /etc/slurm/{name}")
        host.run("rm -rf /var/lib/slurm/slurm*d/*; : >/var/log/slurm/prolog")
        host.start_services("munge", "slurmctld", "slurmd")
        host.undo.callback(self._leave)
        host.wait_for(lambda: self.node_state == "idle", "an idle node")

    @property
    def node_state(self) -> str:
        return self._host.attempt("sinfo -h -o %T")[1].strip()

    def _leave(self) -> None:
        print(self._host.run("scancel -u tenant; cat /var/log/slurm/prolog"))

    def srun(self, gpu: Gpu, script: str, gres: str = "gpu") -> str:
        """The command with which the user tenant runs a job on that GPU. Two jobs
        can each have a "shard" of it."""
        return (
            "setpriv --reuid tenant --regid tenant --init-groups"
            f" srun -u --gres {gres}:{_type_of(gpu)}:1 sh -c {shlex.quote(script)}"
        )
