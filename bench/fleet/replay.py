"""Sends a capture in the names of many hosts, and measures the receiver."""

from __future__ import annotations

import ipaddress
import socket
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from .agent import INTERVAL_S, Capture, as_sent_by
from .receivers import Receiver

# A value that the receiver has not taken this long after the last is lost.
GRACE_S = 3


@dataclass(frozen=True)
class Sample:
    """Totals at the receiver, at one time."""

    time_s: float
    values: int
    dropped_datagrams: int
    cpu_s: float

    @staticmethod
    def of(receiver: Receiver) -> Sample:
        drops, cpu_s = receiver.dropped_datagrams, receiver.cpu_s
        values = receiver.stored()
        return Sample(time.monotonic(), values, drops, cpu_s)


@dataclass(frozen=True)
class Outcome:
    """`held_per_s` and `cores` are of the last interval, the rest of the whole run."""

    offered_per_s: float
    held_per_s: float
    lost_share: float
    dropped_share: float
    cores: float
    peak_bytes: int
    sender_lag_s: float


def connect(receiver: Receiver) -> socket.socket:
    assert ipaddress.ip_address(receiver.address[0]).is_loopback
    sender = socket.socket(type=socket.SOCK_DGRAM)
    sender.connect(receiver.address)
    return sender


def _turns(hosts: int, start_s: float) -> Iterator[tuple[int, float]]:
    """Each host, at its own time in the interval, and how late that is."""
    for host in range(hosts):
        wait_s = start_s + INTERVAL_S * (host + 1) / hosts - time.monotonic()
        time.sleep(max(wait_s, 0))
        yield host, max(-wait_s, 0)


def _settled(receiver: Receiver, values: int) -> Sample:
    deadline_s = time.monotonic() + GRACE_S
    while (now := Sample.of(receiver)).values < values and now.time_s < deadline_s:
        time.sleep(0.2)
    return now


def replay(capture: Capture, hosts: int, receiver: Receiver) -> Outcome:
    lag_s = 0.0
    # A busy receiver is slow to answer, which must not hold up the sender.
    with connect(receiver) as sender, ThreadPoolExecutor(1) as watcher:
        samples = [watcher.submit(Sample.of, receiver)]
        start_s = samples[0].result().time_s
        for interval, burst in enumerate(capture.bursts):
            for host, late_s in _turns(hosts, start_s + interval * INTERVAL_S):
                lag_s = max(lag_s, late_s)
                for datagram in burst:
                    sender.send(as_sent_by(host, datagram))
            samples.append(watcher.submit(Sample.of, receiver))
    before, after = (sample.result() for sample in samples[-2:])
    span_s = after.time_s - before.time_s
    values = capture.values * hosts
    end = _settled(receiver, values)
    return Outcome(
        offered_per_s=values / (INTERVAL_S * len(capture.bursts)),
        held_per_s=(after.values - before.values) / span_s,
        lost_share=max(0, 1 - end.values / values),
        dropped_share=end.dropped_datagrams / (len(capture.datagrams) * hosts),
        cores=(after.cpu_s - before.cpu_s) / span_s,
        peak_bytes=receiver.peak_bytes,
        sender_lag_s=lag_s,
    )
