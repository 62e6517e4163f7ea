"""Runs real programs on a simulated machine; see tests/README.md."""

from .collectd import Collectd, Refused
from .daemon import Daemon, plugin_config
from .intel_gpu_top import intel_gpu_top
from .reading import Reading

__all__ = ["Collectd", "Daemon", "Reading", "Refused", "intel_gpu_top", "plugin_config"]
