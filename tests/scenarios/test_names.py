"""ReadableNames and namespaces: from local files, which may be hostile or hang."""

import errno
import json
import os
import re
from pathlib import Path

import pytest
from harness import Collectd
from pytest import approx
from sim import paths
from sim.owners import (
    DOCKER,
    LINKS,
    PODMAN,
    PODS,
    SECRET,
    container_id,
    docker_config,
    pod_uid,
)

KINDS = ("container", "pod", "namespace", "user")
NAMED = 'ClientsBy "container" "pod" "namespace" "user"\nReadableNames true\n'
RENDER, TOTAL = "percent/busy-render", "duration/busy_total-render"


def start(m, cgroup="/", share=0.1, uid=0):
    process = m.processes.spawn("app", cgroup=cgroup, uid=uid)
    process.open(m.gpu).load(render=share)
    return process


def names(reading, m, kinds=KINDS):
    return {kind: found for kind in kinds if (found := reading.parts(m.gpu, kind))}


def containers(reading, m):
    return reading.parts(m.gpu, "container")


def config_path(name):
    return f"{DOCKER}/containers/{container_id(name)}/config.v2.json"


def test_each_kind_has_its_name_from_its_first_value(machine):
    m = machine("a770")
    m.owners.login(1000, "build-bot")
    start(m, m.owners.pod("team-a", "train-0", "py-torch"), 0.1)
    start(m, m.owners.pod("team-a", "web.v2"), 0.2)
    start(m, m.owners.docker("media_jellyfin-1"), uid=1000)
    m.owners.podman("another")
    start(m, m.owners.podman("llama.cpp"))
    start(m, m.owners.podman("run-rm", volatile=True))
    start(m, "/lxc.payload.my-box")
    expected = {
        "container": {
            "team-a_train-0_py-torch",
            "team-a_web_v2_main",
            "media_jellyfin-1",
            "llama_cpp",
            "run-rm",
            "my_box",
        },
        "pod": {"team-a_train-0", "team-a_web_v2"},
        "namespace": {"team-a"},
        "user": {"root", "build-bot"},
    }
    with Collectd(m, NAMED) as d:
        assert names(d.first, m) == names(d.step(), m) == expected
        assert d.last.series(m.gpu, namespace="team-a")[RENDER] == approx(30)
        assert not d.logged("names:")


def test_without_the_key_only_namespaces_are_looked_up(machine):
    m = machine("a770")
    start(m, m.owners.pod("team-a", "train-0"))
    with Collectd(m, NAMED + "ReadableNames false") as d:
        assert names(d.step(), m) == {
            "container": {container_id("train-0/main")[:12]},
            "pod": {pod_uid("team-a", "train-0").replace("-", "_")},
            "namespace": {"team-a"},
            "user": {"0"},
        }


def test_a_name_stays_and_a_container_made_anew_goes_on_under_it(machine):
    m = machine("a770")
    process = start(m, m.owners.docker("web"))
    with Collectd(m, NAMED) as d:
        m.owners.write(
            config_path("web"), docker_config("renamed", container_id("web"))
        )
        assert containers(d.step(2), m) == {"web"}
        process.exit()
        d.step(3)
        m.owners.write(config_path("new"), docker_config("web", container_id("new")))
        start(m, f"/docker/{container_id('new')}")
        assert d.step().series(m.gpu, container="web")[TOTAL] == approx(3)


def test_long_names_stay_apart(machine):
    m = machine("a770")
    for end in "12":  # the link's name is cut within the id
        start(m, m.owners.pod("n" * 63, "p" * 140 + end))
    with Collectd(m, NAMED) as d:
        found = names(d.step(), m)
    assert found["namespace"] == {"n" * 63}
    for kind in ("pod", "container"):
        assert len(found[kind]) == 2
        assert all(re.fullmatch("n{63}_p{22}_[0-9a-f]{8}", n) for n in found[kind])


def test_a_link_that_the_kubelet_makes_late_loses_nothing(machine):
    m = machine("a770")
    with Collectd(m, NAMED) as d:
        start(m, m.owners.pod("ml", "job", link=False))
        assert not containers(d.step(), m)
        m.owners.pod("ml", "job")
        assert d.step().series(m.gpu, container="ml_job_main")[TOTAL] == 0
        assert d.step().series(m.gpu, container="ml_job_main")[TOTAL] == approx(3)


def test_a_container_that_holds_pods_has_one_name(machine):
    m = machine("a770")
    node = m.owners.docker("kind-node")
    start(m, node, 0.1)
    start(m, node + m.owners.pod("ml", "job"), 0.2)
    with Collectd(m, NAMED) as d:
        assert containers(d.step(3), m) == {"kind-node"}
        assert d.last.series(m.gpu, container="kind-node")[RENDER] == approx(30)
        assert d.last.series(m.gpu, pod="ml_job")[RENDER] == approx(20)


@pytest.mark.parametrize("count", [2500, 7000])
def test_a_long_list_of_podmans_gives_names(machine, count):
    m = machine("a770")
    start(m, m.owners.podman("last"))
    path = Path(m.tree.real(f"{PODMAN}/overlay-containers/containers.json"))
    others = [
        {
            "id": container_id(f"old-{n}"),
            "names": [f"old-{n}"],
            **{f"field-{field}": "x" * 10 for field in range(18)},
        }
        for n in range(count)
    ]
    path.write_text(json.dumps(others + json.loads(path.read_text())))
    assert count * 500 < path.stat().st_size < 4 << 20
    with Collectd(m, NAMED) as d:
        assert containers(d.step(3), m) == {"last"}


def test_other_folders(machine):
    m = machine("a770")
    start(m, m.owners.docker("moved", root="/srv/docker"))
    start(m, m.owners.docker("usual"))
    start(m, m.owners.podman("rootless", root="/home/store"))
    start(m, m.owners.pod("ml", "job"))
    os.renames(m.tree.real("/var/log"), m.tree.real("/host/log"))
    os.symlink(m.tree.real("/srv/docker"), m.tree.real("/link"))
    folders = {"docker": "/link", "PODMAN": "/home/store/", "pods": "/host/log/pods"}
    lines = (f'NameDirectory "{k}" "{m.tree.real(v)}"\n' for k, v in folders.items())
    with Collectd(m, NAMED + "".join(lines)) as d:
        assert containers(d.step(), m) == {"moved", "usual", "rootless", "ml_job_main"}


def replace(path, how):
    target = path.with_name("elsewhere")
    path.rename(target)
    how(path, target)


SPOILT = {
    "a link": (lambda p: replace(p, Path.symlink_to), "a link or a special file"),
    "a linked folder": (lambda p: replace(p.parent, Path.symlink_to), "a link"),
    "a pipe": (lambda p: replace(p, lambda p, _: os.mkfifo(p)), "a special file"),
    "huge": (lambda p: os.truncate(p, 2**40), "4 MiB"),
    "deep": (lambda p: p.write_text('{"a":' + "[" * 10**6), "not the JSON"),
    "deep and closed": (
        lambda p: p.write_text('{"a":' + "[  " * 500_000 + "], " * 500_000 + "}"),
        "not the JSON",
    ),
    "cut": (lambda p: p.write_text(p.read_text()[:-9]), "not the JSON"),
    "empty": (lambda p: p.write_text(""), "not the JSON"),
    "of another": (lambda p: p.write_text(docker_config("x", "0" * 64)), "not list"),
    "missing": (Path.unlink, "does not list them; for a rootless Docker"),
}


def test_a_spoilt_file_leaves_the_id_and_doctor_says_why(machine):
    m = machine("a770")
    start(m, m.owners.docker("sound"))
    for name, (spoil, words) in SPOILT.items():
        process = start(m, m.owners.docker(name))
        path = Path(m.tree.real(config_path(name)))
        spoil(path)
        with Collectd(m, NAMED) as d:
            assert containers(d.step(2), m) == {"sound", container_id(name)[:12]}, name
            assert (
                len(d.logged("names: some containers keep their ids", words)) == 1
            ), name
        report = m.run(
            [paths.COMMAND, "doctor", "--json", "-c", d.folder / "collectd.conf"]
        ).stdout
        (said,) = [f for f in json.loads(report)["findings"] if f["subject"] == "names"]
        assert words in said["text"] and SECRET not in report + d.output
        process.exit()


def test_missing_and_refused_stores_name_the_remedy(machine):
    m = machine("a770")
    start(m, m.owners.pod("ml", "job"), uid=4242)
    start(m, m.owners.podman("web"))
    m.tree.remove(PODS)
    m.activity.fail("open", PODMAN + "*", errno.EACCES)
    m.activity.fail("open", "overlay-containers", errno.EACCES)
    uid = pod_uid("ml", "job").replace("-", "_")
    with Collectd(m, NAMED) as d:
        found = names(d.step(2), m)
        assert found["pod"] == found["namespace"] == {uid} and "4242" in found["user"]
        assert d.logged("warning", f"there is no {PODS}", 'NameDirectory "pods"')
        assert d.logged("warning", "Podman", "CAP_DAC_READ_SEARCH")
        assert d.logged("info", "/etc/passwd does not list them", "LDAP")


def test_a_store_that_hangs_holds_nothing_up(machine):
    m = machine("a770")
    gate = m.activity.block("open", LINKS)
    m.clock.patience = 5
    with Collectd(m, NAMED + "Accounting true") as d:
        brief = start(m, m.owners.pod("ml", "job"), 0.2)
        start(m, m.owners.docker("web"), uid=7)
        m.owners.login(7, "seven")
        first = d.step()
        brief.exit()
        readings = [first, *d.steps(3)]
        assert gate.waiting and "seven" in d.last.parts(m.gpu, "user")
        assert all(r.series(m.gpu)["gauge/up-clients"] == 1 for r in readings)
        assert containers(first, m) <= {"web"}
        unnamed = d.last.series(m.gpu, container=container_id("job/main")[:12])
        assert [unnamed["duration/held"], unnamed["duration/used"]] == approx([10, 2])
        assert d.logged("warning", "containers of pods", "hangs")
    gate.open()


@pytest.mark.skipif("IGPU_PRELOAD" in os.environ, reason="a sanitizer maps terabytes")
def test_no_secret_stays_in_memory(machine):
    m = machine("a770")
    start(m, m.owners.docker("findable-name"))
    with Collectd(m, NAMED) as d, open(f"/proc/{d.process.pid}/mem", "rb") as memory:
        text = b""
        maps = Path(f"/proc/{d.process.pid}/maps").read_text()
        for first, last in re.findall(r"(?m)^(\w+)-(\w+) rw-p", maps):
            memory.seek(int(first, 16))
            text += memory.read(int(last, 16) - int(first, 16)).strip(b"\0")
    assert b"findable-name" in text and SECRET[-14:].encode() not in text
