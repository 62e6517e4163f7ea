"""The main job, as the README installs it, before and after a reboot."""

from host import rrd
from host.marks import NEWEST_SERVER, SERVER, runs_on
from host.runtimes import Containers
from harness.manual import installation
from pytest import approx


def expect_health(output):
    assert output.splitlines()[-1].startswith("Healthy"), output


def expect_containers_in_rrd(host, transcode, inference):
    """Returns what was stored, by file."""
    integrated, card = host.gpus
    docker = Containers(host, "docker")
    integrated.load("video", transcode, start=docker.named("jellyfin"))
    card.load("compute", inference, start=docker.named("chat-server"))
    since, stored = host.now(), {}
    for gpu, series, percent, name in [
        (integrated, "percent-busy-video", transcode, "jellyfin"),
        (card, "percent-busy-compute", inference, "chat-server"),
    ]:
        for file in (
            rrd.file_of(gpu, series, container=name),
            rrd.file_of(gpu, series),
        ):
            stored[file] = rrd.mean_since(gpu, file, since)
            assert stored[file] == approx(percent, abs=2), file
    expect_health(host.type(installation()[-1]))
    return stored


@runs_on(SERVER, NEWEST_SERVER, core=True)
def test_the_readme_ends_in_healthy_and_containers_are_in_rrd(host, record_property):
    expect_health(host.first_verdict)
    assert not host.run("dpkg --verify collectd | grep /etc/ || true")
    record_property("before", expect_containers_in_rrd(host, 40, 70))
    host.reboot()
    expect_health(host.type(installation()[-1]))
    record_property("after", expect_containers_in_rrd(host, 60, 20))
