"""Metric queries: counters between two points of the caller's own command list."""

from __future__ import annotations

import errno
import math
from collections import Counter

from .level_zero_card import Tile
from .level_zero_devices import pair
from .level_zero_metrics import (
    QUERY_REPORT,
    OaUser,
    Streamer,
    batch,
    claim_oa_unit,
    group_of,
)
from .level_zero_session import (
    Answer,
    Misuse,
    Refusal,
    Result,
    Session,
    answers,
    handles,
)
from .level_zero_stream import QUERY_LANE, Stream, stamp
from .level_zero_work import (
    COPY_ORDINAL,
    CommandList,
    Resource,
    Run,
    append,
    block_behind_hung_work,
    destroyer,
    now_ns,
    require_idle,
)

PERFORMANCE = 0


class QueryPool(OaUser):
    count = 0


class Query(Resource):
    def __init__(self, session: Session, pool: QueryPool) -> None:
        super().__init__(session, pool)
        self.group = pool.group
        self.appended = False
        self.begin = self.end = 0  # in ticks
        self.ready_ns = math.inf
        self.counted: Counter[str] = Counter()  # by the work in between


@answers("zetMetricQueryPoolCreate")
def create_pool(
    session: Session, context: int, handle: int, chosen: int, kind: int, count: int
) -> Answer:
    owner, device = pair(session, context, handle)
    group = group_of(session, device, chosen)
    if kind != PERFORMANCE or len(device.tiles) > 1:
        raise Misuse("only performance queries on a single tile are simulated")
    if any(streamer.overlaps(group) for streamer in session.all(Streamer)):
        raise Refusal(Result.NOT_AVAILABLE)
    if group.group.time_based or count == 0:
        raise Refusal(Result.INVALID_ARGUMENT)
    if device.query_stream is None:
        tile = device.tiles[0]
        try:
            claim_oa_unit(session, device, tile, group.group)
        except Refusal:
            raise Refusal(Result.INVALID_ARGUMENT, errno.ENOENT) from None
        device.query_stream = Stream(tile, group.group, session.pid, 1, 1)
        tile.attach(device.query_stream)
    device.query_pools += 1
    pool = QueryPool(session, owner, group)
    pool.count = count
    return handles([pool])


@answers("zetMetricQueryPoolDestroy")
def destroy_pool(session: Session, handle: int) -> None:
    block_behind_hung_work(session)
    device = session.destroy(handle, QueryPool).group.device
    device.query_pools -= 1
    if device.programmed is None:
        device.close_query_stream()


@answers("zetMetricQueryCreate")
def create_query(session: Session, handle: int, index: int) -> Answer:
    pool = session.get(handle, QueryPool)
    if index >= pool.count:
        raise Refusal(Result.INVALID_ARGUMENT)
    return handles([Query(session, pool)])


answers("zetMetricQueryDestroy")(destroyer(Query))


@answers("zetMetricQueryReset")
def reset_query(session: Session, handle: int) -> None:
    require_idle(session, session.get(handle, Query))


def _query_for(session: Session, commands: int, handle: int) -> Query:
    query, target = session.get(handle, Query), session.get(commands, CommandList)
    if target.ordinal == COPY_ORDINAL:
        raise Misuse("a copy engine cannot run the commands of a query")
    if target.device is not query.group.device:
        raise Misuse("the query is for another device or tile than the command list")
    return query


@answers("zetCommandListAppendMetricQueryBegin")
def begin(session: Session, commands: int, handle: int) -> None:
    query = _query_for(session, commands, handle)

    def play(run: Run) -> None:
        run.unfenced.clear()
        query.begin, query.counted = run.tick, run.counted.copy()

    append(session, commands, play, [query], [0])
    query.appended, query.ready_ns = True, math.inf


@answers("zetCommandListAppendMetricQueryEnd")
def end(session: Session, commands: int, handle: int, *events: int) -> None:
    query = _query_for(session, commands, handle)
    if not query.appended:
        raise Misuse("the query has not begun")

    def play(run: Run) -> None:
        run.unfenced.clear()
        query.end, query.counted = run.tick, run.counted - query.counted
        query.ready_ns = run.now_ns

    append(session, commands, play, [query], events)


def _falsified(query: Query, tile: Tile) -> dict[str, float]:
    """What the query's row has in place of the counters that a streamer sees."""
    card, counter = tile.card, tile.timeline.counter
    row = dict(card.in_query_rows)
    excess = card.miscount.get("query", 1) - card.miscount.get("streamer", 1)
    for metric in query.group.group.metrics:
        if excess and metric.name in query.counted:
            grown = counter(metric, query.end) - counter(metric, query.begin)
            row[metric.name] = max(grown + excess * query.counted[metric.name], 0)
    if "time" in card.miscount:
        true_ns = (query.end - query.begin) * 1e9 / card.platform.oa_hz
        row["GpuTime"] = card.miscount["time"] * true_ns
    return row


@answers("zetMetricQueryGetData")
def data(session: Session, handle: int, size: int) -> Answer:
    query = session.get(handle, Query)
    group, tile = query.group, query.group.device.tiles[0]
    if size == 0:
        return Answer([QUERY_REPORT])
    if size % QUERY_REPORT or group.device.programmed is not group:
        raise Refusal(Result.UNKNOWN)
    if not query.appended:
        return Answer()
    if now_ns(session) < query.ready_ns:
        raise Refusal(Result.UNKNOWN)
    last = stamp(query.end, QUERY_LANE)
    group.query_rows[last] = _falsified(query, tile)
    report = batch(tile, [range(last, last + 1)], stamp(query.begin, QUERY_LANE))
    return Answer([QUERY_REPORT, 0, *report])
