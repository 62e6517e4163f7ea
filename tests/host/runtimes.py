"""Loads in the containers of real runtimes. Each class starts its runtime."""

from __future__ import annotations

import json
from collections.abc import Callable

from guest.machine import Process

from . import images
from .images import IMAGE
from .machine import Host

Start = Callable[[str], Process]  # for Gpu.load
TENANT = "systemd-run --quiet --user --machine tenant@"
ROOTLESS_STORES = {
    "docker": "/home/tenant/.local/share/docker",
    "podman": "/home/tenant/.local/share/containers/storage",
}


class Containers:
    """`runtime` is "docker" or "podman". A rootless one is that of the user tenant."""

    def __init__(self, host: Host, runtime: str, *, rootless: bool = False) -> None:
        self._host = host
        self._command = runtime
        self._options = "--rm --network none --device /dev/dri"
        if rootless:
            self._command = f"{TENANT} --wait --pipe {runtime}"
            host.undo.callback(host.run, "loginctl disable-linger tenant")
            host.run("loginctl enable-linger tenant; systemctl start user@1001")
        if rootless and runtime == "podman":
            self._options += " --group-add keep-groups"
        elif rootless:
            self._start_rootless_docker()
        elif runtime == "docker":
            host.start_services("containerd", "docker.socket", "docker")
        host.run(f"{self._command} load -i /job/image.tar")

    def named(self, name: str) -> Start:
        def start(arguments: str) -> Process:
            process = self._host.start(
                f"{self._command} run {self._options} --name {name}"
                f" {IMAGE} ffmpeg {arguments}"
            )
            self._host.undo.callback(self._host.attempt, f"{self._command} kill {name}")
            return process

        return start

    def entered(self, name: str) -> Start:
        """Starts a container that sleeps. Loads join it with `exec`."""
        self._host.run(f"{self._command} run -d {self._options} --name {name} {IMAGE}")
        self._host.undo.callback(self._host.attempt, f"{self._command} kill {name}")
        return lambda arguments: self._host.start(
            f"{self._command} exec {name} ffmpeg {arguments}"
        )

    def _start_rootless_docker(self) -> None:
        """It cannot pass the user's groups on, so the user gets the nodes."""
        host, nodes = self._host, "/dev/dri/renderD*"
        self._command += " -H unix:///run/user/1001/docker.sock"
        host.undo.callback(host.run, f"chown root {nodes}")
        host.undo.callback(host.run, "systemctl --user -M tenant@ stop docker")
        host.run(
            f"""chown tenant {nodes}
            {TENANT} --unit docker -p Type=notify -p NotifyAccess=all -p Delegate=yes \
            /usr/share/docker.io/contrib/dockerd-rootless.sh --iptables=false"""
        )


CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{IMAGE}"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options.SystemdCgroup = true
"""
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "staticPodPath": "/run/pods",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cgroupDriver": "systemd",
    "enableServer": False,
    "authentication": {"webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "makeIPTablesUtilChains": False,
    "fileCheckFrequency": "2s",
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "10Mi"},
}


class Kubelet:
    """One without a cluster, on containerd. Its pods outlive it, so the host is spent."""

    def __init__(self, host: Host) -> None:
        self._host = host
        host.restorable = False
        address = host.add_address()
        host.run(
            f"""cp {host.put(CONTAINERD)} /etc/containerd/config.toml
            cp {host.bring(images.kubelet())} /usr/local/bin; mkdir /run/pods
            systemctl restart containerd; ctr -n k8s.io images import /job/image.tar
            systemd-run -u kubelet kubelet --config {host.put(json.dumps(KUBELET))} \
              --node-ip {address} --housekeeping-interval 60s"""
        )

    def pod(self, namespace: str, name: str, container: str) -> Start:
        """The kubelet adds "-node1" to its name. There is no device plugin, so it is
        privileged, and no network plugin, so it shares the host's network."""

        def start(arguments: str) -> Process:
            details = {
                "name": container,
                "image": IMAGE,
                "imagePullPolicy": "Never",
                "securityContext": {"privileged": True},
                "command": ["ffmpeg", *arguments.split()],
            }
            pod = {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": name, "namespace": namespace},
                "spec": {
                    "hostNetwork": True,
                    "restartPolicy": "Never",
                    "containers": [details],
                },
            }
            host = self._host
            host.run(f"cp {host.put(json.dumps(pod))} /run/pods/{name}.json")
            log = f"/var/log/pods/{namespace}_{name}-*/{container}/0.log"
            host.wait_for(lambda: not host.attempt(f"ls {log}")[0], f"the pod {name}")
            return host.start(f"tail -f {log}")

        return start
