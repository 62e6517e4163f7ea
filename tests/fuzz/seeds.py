"""seeds.py FOLDER: writes each fuzz target's first inputs into FOLDER/TARGET."""

from __future__ import annotations

import struct
import sys
from pathlib import Path

HEX_ID = "0123456789abcdef" * 4
POD = "0a1b2c3d-0000-4000-8000-123456789abc"
CARD = "DEVPATH=/devices/pci0000:00/0000:03:00.0"
KEYS = [
    'Device "03:00.0" "8086:e20b" "/^0000:0[34]/"\nIgnoreSelected false # none\n',
    'MetricGroup "A" \\\n "B"\nSamplePeriod "100ms"\nReleaseAfterIdle off\n',
    'Metric "GPU_BUSY" "/^(XVE|L3)_.{2,8}\\\\w+$/"\nIgnoreSelectedMetrics true\n',
    'ClientsBy process "pod"\nMaxClients 0x10\nMaxClientNamesPerDay 1.0e3\n',
    '<GPU "/./">\nStatistics peak\nOperationsPerSlot "xmx_fp16" 256\n</GPU>\n',
    'Metric "/(^|_)([[:alpha:]]+|[^]x]?)*$|(a*){3}/"\n',
    'Ledger "a/b.db"\nLedgerDays 30\n',
    'PauseGroup "render"\r\nReportByEngine On\r\n',
]


def fdinfo(driver: str, counters: str) -> str:
    """Three readings, in which each {} of `counters` rises."""
    lines = f"driver: {driver},pdev: 0000:03:00.0,client-id: 7,{counters}".split(",")
    text = "pos:\t0\n" + "".join(f"drm-{line}\n" for line in lines)
    return "\0".join(text.replace("{}", str(n * 10**6)) for n in (1, 2, 3))


def regions(header_size: int, *instances: int) -> bytes:
    rows = (struct.pack("=HH4xQQ64x", 1, n, 1 << 33, 1 << 30) for n in instances)
    return struct.pack("=I", len(instances)).ljust(header_size, b"\0") + b"".join(rows)


def conversation() -> bytes:
    """All that a sampler of two tiles can say; see wire.h."""
    metrics = [b"GpuTime", b"XVE_ACTIVE", b"GpuCoreClocks", b"L3_HIT", b"L3_MISS"]
    kinds = [1, 2, 4, 3, 3]
    group = struct.pack("=352sI", b"ComputeBasic", len(metrics))
    sums = struct.pack("=3Qd", 10**9, 10, 0, 1e6) + struct.pack("=2d", 5e10, 60) * 5
    chosen = [
        (4, group),
        *((5, struct.pack("=136sI260x", *each)) for each in zip(metrics, kinds)),
    ]
    messages = [
        (2, struct.pack("=III256s", 2, 1, 0, b"GPU")),
        (3, group),
        *chosen,
        (11, struct.pack("=256s", b"too old")),
        *chosen * 2,
        (6, struct.pack("=2Q", 10**8, 0)),
        (7, struct.pack("=QII40x", 10**8, 1, 0) * 2),
        *((8, struct.pack("=II4xI8x", 1, n % 2, n // 2) + sums) for n in range(4)),
        (10, bytes(176)),
        (9, struct.pack("=i900s", -5, b"the end")),
    ]
    return b"".join(
        struct.pack("<HII", 8 + len(b), 3, kind) + b for kind, b in messages
    )


SEEDS: dict[str, list[str | bytes]] = {
    "fdinfo": [
        fdinfo(
            "i915",
            "engine-video: {} ns,engine-capacity-video: 2,resident-local0: 4 MiB",
        ),
        fdinfo("xe", "cycles-rcs: {},total-cycles-rcs: {}0,resident-gtt: 12 KiB"),
    ],
    "cgroup": [
        "0::/user.slice/user-1000.slice/user@1000.service/app.slice/player.scope\n",
        f"0::/kubepods.slice/kubepods-pod{POD}.slice/cri-containerd-{HEX_ID}.scope\n",
        f"0::/system.slice/web.service/libpod-payload-{HEX_ID}\n",
        "4:cpu:/slurm/uid_1000/job_17/step_0\n1:name=systemd:/lxc.payload.box/a.mount\n",
        "7:memory:/pbs_jobs.service/jobid/4[3].server\n3:cpu:/lsf/c/job.19.8.9\n",
        "0::/system.slice/slurmstepd.scope/s0123456789ABC/step_0\n",
    ],
    "names": [
        *("ml_web-0_123456789012", "web-0_ml_main-123456789012.log"),
        "root:x:0:0::/root:/bin/sh\nbot:x:123456789012:1::/:\n",
        '{"ID":"123456789012","Config":{"Env":["a"],"Name":1},"Name":"/web"}',
        '[{"id":"1","names":[]},{"id":"123456789012","names":["web"],"flags":{}}]',
    ],
    "stat": ["17 (a) b) S 1 17 17 0 -1 4194560 9 0 0 0 1 2 0 0 20 0 1 0 4711 0 0\n"],
    "sysfs": [
        *("18446744073709551615\n", "-273150\n", "0xe20b\n", "card12", "10000:03:00.0"),
        *("16.0 GT/s PCIe\n", "RxErr 1\nTOTAL_ERR_COR 3\n", "config=0x100003\n"),
    ],
    "kernel_log": [
        b"5,900,5000,-;xe: Timedout job: flags=0x0 in a [42]\n DEVICE=+pci:0000:03:00.0\n",
        b"5,901,5001,-;[drm] a[42] context reset due to GPU hang\n DEVICE=+pci:0000:00:02.0\n",
        b"5,902,5002,-;Fence expiration time out i915-0000:00:02.0:a[42]:2!\n",
        b"6,903,5003,-;Engine reset: guc_id=2, state=0x289\n DEVICE=+pci:0000:03:00.0\n",
        b"6,904,5004,-;GuC firmware a.bin version 70.1.1\n DEVICE=+pci:0000:03:00.0\n",
    ],
    "os_release": [
        'ID=debian\nVERSION_ID="13"\nVERSION_CODENAME=trixie\n',
        "ID='rocky'\nID_LIKE=\"rhel fedora\"\nVERSION_ID=9.4\nUBUNTU_CODENAME=\n",
    ],
    "status": [
        "intel_gpu status 3, read at 7\ninterval_ns 1\nsettings 2\nuid 0\n"
        "capabilities 3\nroot_id 4\nplugin_id 5\nis_export 0\noutput_errno 0\n"
        "plugin /a.so\nconfig \n"
        "gpu 0000:03:00.0 13\nok sysfs \njust_failed sysfs why\nfailed pmu why\n"
    ],
    "uevent": [
        f"change@\0{CARD}/drm/card1\0SUBSYSTEM=drm\0WEDGED=rebind,bus-reset\0",
        f"change@\0{CARD}/drm/card1\0SUBSYSTEM=drm\0RESET=1\0",
        f"unbind@\0ACTION=unbind\0{CARD}\0SUBSYSTEM=pci\0",
    ],
    "ioctl": [regions(16, 0, 1), regions(8, 1, 2)],
    "config": [
        *(f"LoadPlugin intel_gpu\n<Plugin intel_gpu>\n{x}</Plugin>\n" for x in KEYS),
        'Interval "2"\nAutoLoadPlugin true\n<Plugin "intel_gpu">\nMaxClients = 3\n</Plugin>\n',
        "<LoadPlugin intel_gpu>\nInterval 0.5e-1\nGlobals no\n</LoadPlugin>\n",
    ],
    "client_list": [
        f"{'command':>20}  tgid dev\n{'a':>20}    17 128   n\n{'b':>20} 4194304 0\n"
    ],
    "recording": [
        "time,gpu,pci_id,group,tile,elapsed_ns,after_loss,GpuTime,GPU_BUSY,XVE_ACTIVE,"
        'power_w,throttle_reasons\n9.5,0000:03:00.0,8086:e20b,"a",0,900,0,900,0,0,20,\n'
        "9.6,0000:03:00.0,8086:e20b,a,0,1800,0,900,99.5,80,1e2,pl1+pl2\n",
        '{"time":9.5,"gpu":"0","pci_id":"8086:0bd5","group":"a","tile":1,'
        '"elapsed_ns":900,"after_loss":0,"GpuTime":900,"GpuBusy":null}\n',
        "t_s,GpuTime,GPU_BUSY,XVE_ACTIVE\n0.5,1e+08,,nan\n1.0,1e+08,90,80\n",
        '{"t":0.5,"GpuTime":9,"group":"a\\/\\u002b"}\n{"t":1,"GpuTime":9,"EuActive":5}\n',
    ],
    "trace": [
        '{"schemaVersion":1,"traceEvents":[{"ph":"X","args":{"a":[1,"\\u00e9"]}}],'
        '"baseTimeNanoseconds":1727743122000000000}',
        '{"traceEvents":[{"ph":"M","ts":1.5},{"ph":"X","args":{"id":null}}]}',
    ],
    "sampler": [conversation()],
}

if __name__ == "__main__":
    for target, seeds in SEEDS.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            data = seed.encode() if isinstance(seed, str) else seed
            (folder / f"seed-{number}").write_bytes(data)
