"""Spells a query, and the queries of the variables, for each of Grafana's data sources."""

from __future__ import annotations

import abc
from typing import Any

from queries import Filter, Key, Keys, Percent, Query, Reduce, Series, Top, View
from queries import keys_of, leaf_of, owner_pattern

Json = dict[str, Any]


def regex(*patterns: str) -> str:
    return "|".join(patterns).replace("*", ".*")


class Dialect(abc.ABC):
    name: str  # as people write it; Grafana's id is this in lower case
    every_host = ".*"
    hosts: Json
    gpus: Json
    more_variables: tuple[Json, ...] = ()

    @abc.abstractmethod
    def target(self, query: Query, view: View, title: str) -> Json:
        """Rows are named by their keys, or by `title` if there are none."""


class Prometheus(Dialect):
    """The names of write_prometheus, scraped with honor_labels."""

    name = "Prometheus"
    _device = 'collectd_intel_gpu_gauge{type=~"device-.*"'
    hosts = {"query": f"label_values({_device}}}, instance)"}
    gpus = {"query": f'label_values({_device},instance="$host"}}, intel_gpu)'}

    def target(self, query: Query, view: View, title: str) -> Json:
        labels = self._labels(query, keys_of(query))
        return {
            "expr": self._spell(query, view),
            "legendFormat": " ".join("{{%s}}" % label for label in labels) or title,
            "instant": view.summary,
            "range": not view.summary,
        }

    def _labels(self, query: Query, keys: Keys) -> list[str]:
        names = {"host": "instance", "owner": leaf_of(query).plugin, "item": "type"}
        return [names[key] for key in keys]

    def _spell(self, query: Query, view: View) -> str:
        if isinstance(query, Series):
            return self._select(query, view)
        inner = self._spell(query.of, view)
        labels = ", ".join(self._labels(query, keys_of(query)))
        if isinstance(query, Reduce):
            return f"{query.function.replace('mean', 'avg')} by ({labels}) ({inner})"
        if isinstance(query, Filter):
            return f"({inner} {query.relation} {query.limit})"
        if isinstance(query, Top):
            return f"topk({query.count}, {inner})"
        if isinstance(query, Percent):
            return f"(100 * {inner} / {self._spell(query.whole, view)})"
        return f"({inner} and {self._spell(query.also, view)})"

    def _select(self, series: Series, view: View) -> str:
        # Always a window: a bare selector repeats a sleeping GPU's last value
        # for five minutes, as collectd's samples carry their own times.
        window = "$__range" if view.summary else "$__rate_interval"
        if view.one_gpu:
            owner = regex(owner_pattern(series, view))
            place = f'instance="$host",{series.plugin}=~"{owner}"'
        else:
            place = 'instance=~"$host"'
        return (
            f"{series.over_time.replace('mean', 'avg')}_over_time("
            f"collectd_{series.plugin}_{series.type}"
            f'{{{place},type=~"{regex(*series.items)}"}}[{window}])'
        )


class InfluxDb(Dialect):
    """InfluxQL, and the names that InfluxDB gives to the network plugin's values."""

    name = "InfluxDB"
    _values = 'SHOW TAG VALUES FROM "intel_gpu_value" WITH KEY ='
    hosts = {"query": f'{_values} "host"'}
    # Grafana may escape a value for a regex wherever it stands, so always use one.
    _host = '"host" =~ /^$host$/'
    gpus = {"query": f'{_values} "instance" WHERE {_host}'}
    _tags: dict[Key, str] = {
        "host": "host",
        "owner": "instance",
        "item": "type_instance",
    }

    def target(self, query: Query, view: View, title: str) -> Json:
        text = self._spell(query, view)
        return {
            "query": text,
            "alias": " ".join(f"$tag_{self._tags[k]}" for k in keys_of(query)) or title,
            "rawQuery": True,
            "resultFormat": "time_series",
        }

    def _spell(self, query: Query, view: View, name: str = "v") -> str:
        def select(value: str, source: str, condition: str = "") -> str:
            groups = [] if view.summary else ["time($__interval)"]
            groups += [f'"{self._tags[key]}"' for key in keys_of(query)]
            return (
                f"SELECT {value} AS {name} FROM {source} WHERE {condition}$timeFilter"
                + (f" GROUP BY {', '.join(groups)}" if groups else "")
            )

        if isinstance(query, Series):
            return select(
                f'{query.over_time}("value")',
                f'"{query.plugin}_value"',
                self._condition(query, view),
            )
        if isinstance(query, Top):  # top() loses the tags, so Grafana cuts the list
            return self._spell(query.of, view, name)
        inner = f"({self._spell(query.of, view)})"
        if isinstance(query, Reduce):
            return select(f"{query.function}(v)", inner)
        if isinstance(query, Filter):
            return select("max(v)", inner, f"v {query.relation} {query.limit} AND ")
        # There are no joins, but one statement can read two subqueries.
        other = query.whole if isinstance(query, Percent) else query.also
        both = f"{inner}, ({self._spell(other, view, 'w')})"
        if isinstance(query, Percent):
            return select("100 * max(v) / max(w)", both)
        pairs = select("max(w) AS w, max(v)", both)
        return select(f"max({name})", f"({pairs})", f"w >= 0 AND {name} > 0 AND ")

    def _condition(self, series: Series, view: View) -> str:
        place = self._host
        if view.one_gpu:
            place += f' AND "instance" =~ /^{regex(owner_pattern(series, view))}$/'
        return (
            f"""{place} AND "type" = '{series.type}' """
            f'AND "type_instance" =~ /^({regex(*series.items)})$/ AND '
        )


class Graphite(Dialect):
    """The names of write_graphite. Each step names a row by its keys, with dots."""

    name = "Graphite"
    every_host = "*"
    hosts = {
        "query": "expand(${prefix}*.intel_gpu-*)",
        "regex": r"/([^.]+)\.intel_gpu-/",
    }
    gpus = {"query": "expand(${prefix}$host.intel_gpu-*)", "regex": "/intel_gpu-(.+)/"}
    more_variables = (
        {
            "type": "textbox",
            "name": "prefix",
            "label": "Prefix",
            "description": "The Prefix of write_graphite, with its final dot",
            "query": "",
        },
    )
    # Above any value, and small enough for a sum with it to stay exact.
    _MARK = 10**15

    def target(self, query: Query, view: View, title: str) -> Json:
        text = self._spell(query, view)
        if keys_of(query):
            text = f"aliasSub({text}, '[.]', ' ')"
        else:
            text = f"alias({text}, '{title}')"
        return {"target": text, "textEditor": True}

    def _spell(self, query: Query, view: View) -> str:
        if isinstance(query, Series):
            return self._select(query, view)
        inner = self._spell(query.of, view)
        nodes = ", ".join(str(keys_of(query.of).index(key)) for key in keys_of(query))
        if isinstance(query, Reduce):
            function = query.function.replace("mean", "average")
            if not query.by:
                return f"aggregate({inner}, '{function}')"
            return f"groupByNodes({inner}, '{function}', {nodes})"
        if isinstance(query, Filter):
            return f"filterSeries({inner}, 'max', '{query.relation}', {query.limit})"
        if isinstance(query, Top):
            return f"highestMax({inner}, {query.count})"
        if isinstance(query, Percent):
            whole = self._spell(query.whole, view)
            return f"aliasByNode(asPercent({inner}, {whole}, {nodes}), {nodes})"
        # There are no joins: add a mark for `also`, and keep the sums above it.
        marks = f"offset(scale({self._spell(query.also, view)}, 0), {self._MARK})"
        sums = f"groupByNodes(group({inner}, {marks}), 'sum', {nodes})"
        marked = f"filterSeries({sums}, 'max', '>', {self._MARK})"
        return f"aliasByNode(offset({marked}, -{self._MARK}), {nodes})"

    def _select(self, series: Series, view: View) -> str:
        items = ",".join(series.items)
        path = (
            f"${{prefix}}$host.{series.plugin}-{owner_pattern(series, view)}"
            f".{series.type}-{'{%s}' % items if len(series.items) > 1 else items}"
        )
        # The files of departed GPUs and tenants stay.
        text = f"removeEmptySeries({path})"
        if view.summary:
            function = series.over_time.replace("mean", "average")
            text = f"summarize({text}, '10y', '{function}', true)"
        return f"aliasSub(aliasByNode({text}, -3, -2, -1), '[.][a-z_]+-', '.')"


DIALECTS = (Prometheus(), InfluxDb(), Graphite())
