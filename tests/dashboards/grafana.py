"""Does with a dashboard's JSON what Grafana does before it draws: fills in the
variables, asks the store, and names the rows. It knows nothing of the generator."""

from __future__ import annotations

import abc
import json
import re
import time
from collections.abc import Mapping
from typing import Any

from sim import paths
from stores.base import get_json

FOLDER = paths.SOURCE / "dashboards/grafana"
# Grafana would take longer steps; these spare the test the wait for several.
STEP_SECONDS = 2
RANGE_SECONDS = 300

Json = dict[str, Any]
Rows = list[tuple[str, list[float]]]
# A list is a choice of several.
Choices = Mapping[str, str | list[str]]


class DataSource(abc.ABC):
    name: str
    macros: dict[str, str] = {}

    def __init__(self, url: str) -> None:
        self.url = url

    @abc.abstractmethod
    def several(self, values: list[str]) -> str:
        """How a choice of several goes into a query."""

    @abc.abstractmethod
    def options(self, query: str) -> list[str]:
        """The answer to a variable's query."""

    @abc.abstractmethod
    def rows(self, target: Json) -> Rows:
        """The answer to a panel's query."""


class PrometheusSource(DataSource):
    name = "prometheus"
    macros = {
        "__range": f"{RANGE_SECONDS}s",
        "__rate_interval": f"{4 * STEP_SECONDS}s",
    }

    def several(self, values: list[str]) -> str:
        return f"({'|'.join(values)})".replace(".", r"\\.")

    def options(self, query: str) -> list[str]:
        [(selector, label)] = re.findall(r"^label_values\((.+), (\w+)\)$", query)
        url = f"{self.url}/api/v1/label/{label}/values"
        return list(get_json(url, **{"match[]": selector})["data"])

    def rows(self, target: Json) -> Rows:
        url, now = f"{self.url}/api/v1/query", time.time()
        span = {"start": now - RANGE_SECONDS, "end": now, "step": STEP_SECONDS}
        if target["instant"]:
            reply = get_json(url, query=target["expr"])
        else:
            reply = get_json(f"{url}_range", query=target["expr"], **span)
        return [
            (
                re.sub(
                    "{{(.+?)}}",
                    lambda m: str(row["metric"][m[1]]),
                    target["legendFormat"],
                ),
                [float(value) for _, value in row.get("values") or [row["value"]]],
            )
            for row in reply["data"]["result"]
        ]


class InfluxDbSource(DataSource):
    name = "influxdb"
    macros = {
        "timeFilter": f"time >= now() - {RANGE_SECONDS}s and time <= now()",
        "__interval": f"{STEP_SECONDS}s",
    }

    def several(self, values: list[str]) -> str:
        return f"({'|'.join(map(re.escape, values))})"

    def options(self, query: str) -> list[str]:
        return [value for row in self._ask(query) for _, value in row["values"]]

    def rows(self, target: Json) -> Rows:
        return [
            (
                re.sub(
                    r"\$tag_(\w+)", lambda m: str(row["tags"][m[1]]), target["alias"]
                ),
                [value for _, value in row["values"] if value is not None],
            )
            for row in self._ask(target["query"])
        ]

    def _ask(self, query: str) -> list[Json]:
        [result] = get_json(f"{self.url}/query", db="collectd", q=query)["results"]
        assert "error" not in result, result
        return list(result.get("series", []))


class GraphiteSource(DataSource):
    name = "graphite"

    def several(self, values: list[str]) -> str:
        return "{%s}" % ",".join(values)

    def options(self, query: str) -> list[str]:
        [pattern] = re.findall(r"^expand\((.+)\)$", query)
        return list(get_json(f"{self.url}/metrics/expand", query=pattern)["results"])

    def rows(self, target: Json) -> Rows:
        reply = get_json(
            f"{self.url}/render",
            target=target["target"],
            format="json",
            maxDataPoints=1000,
            **{"from": f"-{RANGE_SECONDS}s", "until": "now"},
        )
        return [
            (row["target"], [v for v, _ in row["datapoints"] if v is not None])
            for row in reply
        ]


class Dashboard:
    """Variables that are not among `choices` keep the value that they open with."""

    def __init__(self, name: str, source: DataSource, choices: Choices) -> None:
        document = json.loads((FOLDER / f"{name}-{source.name}.json").read_text())
        self.source = source
        self.variables = {v["name"]: v for v in document["templating"]["list"]}
        self.panels = {p["title"]: p for p in document["panels"] if p["type"] != "row"}
        self.choices = choices

    def options(self, name: str) -> set[str]:
        variable = self.variables[name]
        found = self.source.options(self._fill(variable["query"]))
        pattern = variable.get("regex", "/(.+)/")[1:-1]
        return {match[1] for text in found if (match := re.search(pattern, text))}

    def shown(self, title: str) -> dict[str, float]:
        """A value for each row: its only one, or the end of a line."""
        panel = self.panels[title]
        [target] = panel["targets"]
        rows = self.source.rows(
            {k: self._fill(v) if isinstance(v, str) else v for k, v in target.items()}
        )
        assert len(dict(rows)) == len(rows), f"names are not unique: {rows}"
        for name, values in rows:
            assert len(values) == 1 or panel["type"] == "timeseries", (name, values)
        shown = [(name, v[-1]) for name, v in rows if v]
        for step in panel.get("transformations", []):
            if step["id"] == "sortBy":
                descending = step["options"]["sort"][0]["desc"]
                shown.sort(key=lambda row: row[1], reverse=descending)
            elif step["id"] == "limit":
                del shown[step["options"]["limitField"] :]
        return dict(shown)

    def _fill(self, text: str) -> str:
        return re.sub(
            r"\$(?!tag_)(\w+)|\$\{(\w+)\}", lambda m: self._value(m[1] or m[2]), text
        )

    def _value(self, name: str) -> str:
        if name in self.source.macros:
            return self.source.macros[name]
        variable = self.variables[name]
        if name in self.choices:
            choice = self.choices[name]
        else:
            choice = variable.get("current", {"value": variable["query"]})["value"]
        if choice == "$__all":
            choice = variable["allValue"]
        return self.source.several(choice) if isinstance(choice, list) else str(choice)
