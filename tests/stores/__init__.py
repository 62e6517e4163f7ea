"""The real stores on loopback, each read back into one form; see base.Store."""

from .base import History, Store, free_port, loopback, wait_until
from .carbon import Carbon
from .central import Central
from .influxdb import InfluxDb, InfluxDbUdp
from .node_exporter import NodeExporter
from .prometheus import Prometheus
from .rrd import Rrd

__all__ = [
    "Carbon",
    "Central",
    "History",
    "InfluxDb",
    "InfluxDbUdp",
    "NodeExporter",
    "Prometheus",
    "Rrd",
    "Store",
    "free_port",
    "loopback",
    "wait_until",
]
