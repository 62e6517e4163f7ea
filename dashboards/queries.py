"""What a panel asks, in terms that every store can answer; see dialects.py."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Union

# "owner" is collectd's plugin instance: a GPU, or a GPU and a tenant or tile.
# "item" is its type instance.
Key = Literal["host", "owner", "item"]
Keys = tuple[Key, ...]
Function = Literal["mean", "min", "max", "sum", "count"]


@dataclass(frozen=True)
class Series:
    """`items` are type instances, in which * stands for any text."""

    type: str
    items: tuple[str, ...]
    plugin: str = "intel_gpu"
    over_time: Function = "mean"


@dataclass(frozen=True)
class Reduce:
    function: Function
    of: Query
    by: Keys = ()


@dataclass(frozen=True)
class Filter:
    of: Query
    relation: Literal["<", ">"]
    limit: int


@dataclass(frozen=True)
class Top:
    of: Query
    count: int


@dataclass(frozen=True)
class Percent:
    of: Query
    whole: Query


@dataclass(frozen=True)
class Where:
    """The rows of `of`, which must be positive, that `also` has too."""

    of: Query
    also: Query


# The last four are for summaries only, in which a row has one value.
Query = Union[Series, Reduce, Filter, Top, Percent, Where]


@dataclass(frozen=True)
class View:
    one_gpu: bool  # the chosen GPU, or all on the chosen hosts
    summary: bool  # one value for the whole time range, or a line


def keys_of(query: Query) -> Keys:
    """What tells the rows of the answer apart."""
    if isinstance(query, Series):
        return ("host", "owner", "item")
    return query.by if isinstance(query, Reduce) else keys_of(query.of)


def leaf_of(query: Query) -> Series:
    return query if isinstance(query, Series) else leaf_of(query.of)


def owner_pattern(series: Series, view: View) -> str:
    if not view.one_gpu:
        return "*"
    return "${gpu}" if series.plugin == "intel_gpu" else "${gpu}-*"
