"""The image of the Containerfile, run on a host by the files of deploy/."""

from __future__ import annotations

import json
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from guest.debian import made_once
from harness.deploy import DEPLOY, manifest, pod_monitor_job
from roots import Root, copy_working_tree, run
from sim import paths
from stores import free_port, loopback, wait_until

from . import images
from .machine import Host

IMAGE = "localhost/collectd-intel-gpu"
BASE = "localhost/base"
COMPOSE = "docker-compose"
PAGE = "http://127.0.0.1:9103/metrics"
# What the image is built from, as far as that changes it.
INPUTS = (
    "Containerfile .dockerignore configure.ac Makefile.am m4 src deploy/*.conf".split()
)


def build(
    context: Path | str, *options: str, archive: Path | None = None, status: int = 0
) -> str:
    """On a base that, like Debian's slim one, is apt without documents and
    translations. Nothing is left in this machine's own store of images."""
    left_out = ("doc", "info", "locale", "man")
    slim = (f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in left_out)
    root = Root.cached(["tzdata"], *slim, release=images.SUITE)
    with tempfile.TemporaryDirectory() as store:
        buildah = ["unshare", "--mount", "buildah"]  # which leaves mounts behind
        buildah += ["--root", f"{store}/root", "--runroot", f"{store}/run"]
        run(*buildah, "from", "--name", "base", "scratch")
        run(*buildah, "add", "base", root, "/")
        run(*buildah, "commit", "--rm", "base", BASE)
        options += ("--isolation=chroot", "--pull-never", f"--build-arg=BASE={BASE}")
        output = run(*buildah, "build", *options, "-t", IMAGE, context, status=status)
        if archive:
            run(*buildah, "push", IMAGE, f"docker-archive:{archive}:{IMAGE}:latest")
    return output


@contextmanager
def git_url() -> Iterator[str]:
    """Of a commit of the working tree, on loopback."""
    with tempfile.TemporaryDirectory() as folder:
        source, address, port = Path(folder, "source.git"), loopback(), free_port()
        copy_working_tree(source)
        git = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost")
        for words in ("init", "add .", "commit -m Source"):
            run(*git, *words.split(), cwd=source)
        daemon = ["git", "daemon", "--export-all", f"--base-path={folder}"]
        daemon += [f"--listen={address}", f"--port={port}"]
        url = f"git://{address}:{port}/{source.name}"
        with subprocess.Popen(daemon) as server:
            try:
                wait_until(lambda: run("git", "ls-remote", url))
                yield url
            finally:
                server.terminate()


def archive(*, from_git: bool = False) -> Path:
    """The working tree's default target. Its layers are not compressed."""
    name = "collectd.tar"

    def fill(folder: Path) -> None:
        with ExitStack() as stack:
            context = stack.enter_context(git_url()) if from_git else str(paths.SOURCE)
            build(context, archive=folder / name)

    return made_once("image", (images.digest_of(*INPUTS), from_git), fill) / name


class BareHost(Host):
    """One with neither collectd nor the package. It serves one test."""

    def _set_up(self) -> None:
        self.restorable = False
        self._boot_new_disk()


def page(host: Host) -> dict[str, float]:
    """Values by "<plugin instance>/<type instance>". Empty without an answer."""
    line = r'(?m)^\w+\{intel_gpu\w*="(.*?)",type="(.*?)",instance="node1"\} (\S+)'
    host.sleep(1)  # a test that polls must leave the host time to work
    found = re.findall(line, host.attempt(f"curl -s {PAGE}")[1])
    return {f"{part}/{item}": float(value) for part, item, value in found}


def count_events(host: Host, before: str = "") -> int:
    """The perf events that collectd has open, after the commands of `before`."""
    host.sleep(0.5)
    listing = host.run(f"{before}\nls -l /proc/$(pgrep -x collectd)/fd || true")
    assert "/dev/null" in listing
    return listing.count("[perf_event]")


class Compose:
    """deploy/compose.yaml under the host's Docker, which must be running. Its image
    is built from a git URL, and the DaemonSet's from the checkout."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._command = f"{COMPOSE} -f {host.bring(DEPLOY / 'compose.yaml')}"
        host.run(
            f"""cp {host.bring(images.conda_program(COMPOSE))} /usr/local/bin
            docker load -i {host.bring(archive(from_git=True))}"""
        )

    def __call__(self, words: str) -> str:
        return self._host.run(f"{self._command} {words}")

    def up(self, override: str = "{}") -> None:
        """`override` is YAML for the service."""
        file = self._host.put(f"services: {{collectd: {override}}}")
        self(f"-f {file} up -d --no-build")

    def state(self, field: str) -> object:
        return json.loads(self("ps --all --format json"))[field]

    def command(self, words: str) -> str:
        return self(f"exec -T collectd intel-gpu-metrics {words}")


class DaemonPod:
    """The DaemonSet's template as a static pod of a kubelet that is running."""

    FILE = "/run/pods/collectd.json"

    def __init__(self, host: Host) -> None:
        self._host = host
        host.run(f"ctr -n k8s.io images import {host.bring(archive())}")

    def create(self, name: str) -> None:
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "namespace": "intel-gpu-metrics"},
            "spec": manifest("daemonset")["spec"]["template"]["spec"],
        }
        self._host.run(f"cp {self._host.put(json.dumps(pod))} {self.FILE}")
        self._host.wait_for(lambda: page(self._host), "the pod's page")

    def delete(self) -> None:
        self._host.run(f"rm {self.FILE}; pidwait -x collectd")

    def command(self, words: str) -> str:
        """As `kubectl exec` runs it."""
        cgroup = self._host.run("cat /proc/$(pgrep -x collectd)/cgroup")
        (container,) = re.findall("[0-9a-f]{64}", cgroup)
        return self._host.run(
            f"ctr -n k8s.io tasks exec --exec-id test {container}"
            f" intel-gpu-metrics {words} </dev/null"
        )


class Prometheus:
    """This machine's, on the host, with the PodMonitor's job and the shipped alerts."""

    ADDRESS = "127.0.0.1:9090"

    def __init__(self, host: Host, target: str, node: str) -> None:
        self._host = host
        config = {
            "global": {"evaluation_interval": "10s"},
            "rule_files": [host.bring(paths.SOURCE / "conf/alerts/prometheus.yml")],
            "scrape_configs": [pod_monitor_job(target, node)],
        }
        host.run(
            f"""cp {host.bring(Path("/usr/bin/prometheus"))} /usr/local/bin
            systemd-run -u prometheus prometheus --web.listen-address={self.ADDRESS} \
              --config.file={host.put(json.dumps(config))} --storage.tsdb.path=/tmp/tsdb"""
        )
        ready = f"curl -sf http://{self.ADDRESS}/-/ready"
        host.wait_for(lambda: not host.attempt(ready)[0], "Prometheus")

    def query(self, text: str) -> list[tuple[dict[str, str], float]]:
        self._host.sleep(1)  # a test that polls must leave the host time to work
        answer: Any = json.loads(
            self._host.run(
                f"curl -s http://{self.ADDRESS}/api/v1/query"
                f" --data-urlencode query={shlex.quote(text)}"
            )
        )
        return [(r["metric"], float(r["value"][1])) for r in answer["data"]["result"]]
