"""Figures that several verbs print."""

from typing import Any

from pointmend.io.units import unit_suffix


def describe_solid(report: dict[str, Any]) -> str:
    """A report's volume with its range, if it has one, and its box, with their unit if it is known."""
    unit, box = report["units"], " x ".join(f"{side:.3g}" for side in report["box"]["size"])
    low, high = (f"{end:.3g}" for end in report["volume_range"])
    likely = "" if low == high else f" (likely {low} to {high})"
    volume = f"volume {report['volume']:.3g}{unit_suffix(unit, '³')}{likely}, " if report["volume"] else ""
    return f"{volume}box {box}{unit_suffix(unit)}"
