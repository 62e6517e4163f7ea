"""Reads the descriptions in tests/machines."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

MACHINES = Path(__file__).resolve().parent.parent / "machines"
Table = dict[str, Any]


def machine_names() -> list[str]:
    return sorted(path.stem for path in MACHINES.glob("*.toml"))


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Table:
    """Tables merge key by key; anything else is replaced."""
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both_tables else value
    return merged


def read(name: str) -> Table:
    return tomllib.loads((MACHINES / f"{name}.toml").read_text())


def gpu_spec(entry: str | Table, index: int) -> Table:
    """Lays a machine's entry over its model. Cards default to buses 03, 13, ..."""
    table = {"model": entry} if isinstance(entry, str) else entry
    spec = merge(read(f"gpus/{table['model']}"), table)
    domain, slot = divmod(index, 15)
    spec.setdefault("address", f"{domain:04x}:{slot * 16 + 3:02x}:00.0")
    return spec


def vf_spec(host: Table, number: int) -> Table:
    """Virtual function `number`, counted from 1, as its host sees it."""
    prefix, _, rest = host["address"].rpartition(":")
    slot, function = divmod(int(rest[:2], 16) * 8 + number, 8)
    address = f"{prefix}:{slot:02x}.{function}"
    return merge(host, {"address": address, "virtual_function": True, "total_vfs": 0})
