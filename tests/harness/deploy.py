"""The files of deploy/, and the job that the Prometheus Operator makes of one."""

from __future__ import annotations

import re
from typing import Any

import yaml  # type: ignore[import]

from sim import paths

DEPLOY = paths.SOURCE / "deploy"


def manifest(name: str) -> Any:
    return yaml.safe_load((DEPLOY / f"kubernetes/{name}.yaml").read_text())


def prometheus_rules(rules: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A PodMonitor's, with the keys as Prometheus spells them."""
    return [
        {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in rule.items()}
        for rule in rules
    ]


def pod_monitor_job(address: str, node: str) -> dict[str, Any]:
    """For one pod of the DaemonSet, with the labels that discovery and the operator
    give it. Older operators leave out a replacement that is empty, so this does."""
    (endpoint,) = manifest("podmonitor")["spec"]["podMetricsEndpoints"]
    rules = prometheus_rules(endpoint["metricRelabelings"])
    labels = {
        "__meta_kubernetes_pod_node_name": node,
        "namespace": "intel-gpu-metrics",
        "pod": "collectd-intel-gpu-x7k2p",
        "container": "collectd",
    }
    return {
        "job_name": "pod-monitor",
        "honor_labels": endpoint["honorLabels"],
        "scrape_interval": endpoint["interval"],
        "static_configs": [{"targets": [address], "labels": labels}],
        "relabel_configs": prometheus_rules(endpoint["relabelings"]),
        "metric_relabel_configs": [{k: v for k, v in r.items() if v} for r in rules],
    }
