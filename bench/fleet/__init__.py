"""Replays one real agent's traffic as a fleet's; see docs/fleet.md."""
