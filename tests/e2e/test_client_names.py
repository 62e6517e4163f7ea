"""Whatever bytes a name holds, each real store takes it and loses nothing else."""

from statistics import median

from harness import Daemon, plugin_config
from pytest import approx
from stores import wait_until

PROGRAMS = {
    "видеоплеер".encode()[:15]: "_" * 15,
    b"a\nb\r\x1b[0m": "a_b___0m",
    b"slash\\": "slash_",
    b"x;tag=1,y=2 z": "x_tag_1_y_2_z",
    b'q"{*}:.-\xff': "q________",
    b"../../up": "______up",
    b") S 1 (": "__S_1__",
    b"": "unknown",
    b"plain": "plain",
}
CONTAINERS = {
    "web-1.example": "web-1_example",
    "-rf": "-rf",
    'a b;c=d,"e\\': "a_b_c_d___e__",  # as JSON spells it
    "../../up": "______up",
    "other": "other_",
}
LOGINS = {"first.last-x": "first_last-x", "*{\udcff}\\": "_____", "host$": "host_"}
PODS = {("a-b", "c-d.e"): "a-b_c-d_e", ("\n;", "\udcff ="): "______"}


def test_every_store_takes_hostile_names(machine, stores):
    m = machine("b580", real_time=True)
    for comm in PROGRAMS:
        process = m.processes.spawn("app", cgroup="/lxc.payload.\udcff;a=b \\")
        process.exec("app", comm=comm)
        process.open(m.gpu).load(render=0.1)
    gpu = m.gpu.instance
    sources = {f"intel_gpu_process-{gpu}-{name}": 10 for name in PROGRAMS.values()}
    sources[f"intel_gpu_container-{gpu}-__a_b__"] = 90
    owners = [
        ("container", name, m.owners.docker(real), 0)
        for real, name in CONTAINERS.items()
    ]
    owners += [("pod", name, m.owners.pod(*real), 0) for real, name in PODS.items()]
    for uid, (real, name) in enumerate(LOGINS.items(), 1000):
        m.owners.login(uid, real)
        owners.append(("user", name, "/", uid))
    for kind, name, cgroup, uid in owners:
        m.processes.spawn("app", cgroup=cgroup, uid=uid).open(m.gpu).load(render=0.01)
        sources[f"intel_gpu_{kind}-{gpu}-{name}"] = 1
    sources[f"intel_gpu_namespace-{gpu}-a-b"] = 1
    sources[f"intel_gpu-{gpu}"] = 90 + len(owners)
    expected = {f"sim/{s}/percent-busy-render": v for s, v in sources.items()}

    def holds_all(store):
        history = store.history()
        assert all(len(history.get(name, [])) >= 3 for name in expected), store
        found = {name: median(history[name]) for name in expected}
        assert found == approx(expected, rel=0.02), store
        return True

    config = plugin_config(
        'ClientsBy "process" "container" "pod" "namespace" "user"\nReadableNames true',
        interval=1,
    )
    with Daemon(m, config + "".join(store.writer for store in stores)):
        for store in stores:
            wait_until(lambda: holds_all(store))
