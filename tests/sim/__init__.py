"""A simulated machine with Intel GPUs; see tests/README.md."""

from .gpu import Gpu
from .machine import Machine

__all__ = ["Gpu", "Machine"]
