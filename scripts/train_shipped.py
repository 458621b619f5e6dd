"""Train the shipped model's recipe from a pack for a number of minutes. The same command again goes on.

    PYTHONPATH=src python scripts/train_shipped.py shapes.pack runs/restorer --minutes 9 --total-minutes 27

It measures the pace first, and sets the number of steps so that the schedule ends with the total time or, without
one, with this call.
It has run on CPUs only: the settings for a GPU are untried.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Annotated, TypeVar

import typer

from pointmend.distributed import launched
from pointmend.errors import PointmendError
from pointmend.training import checkpoint, history
from pointmend.training.checkpoint import State
from pointmend.training.loop import train
from pointmend.training.plan import make_plan

GPU_SETTINGS = ["batch=64", "precision=bf16", "validation.every=1000"]
TRIAL_MINUTES = 0.25
MARGIN = 0.97  # leaves time for validation and checkpoints
UNPLANNED = 10**7

Value = TypeVar("Value")


def planned_steps(run: Path, state: State, seconds: float) -> int:
    """The step that is reached in that many more seconds, at the pace of the last steps."""
    rows = map(json.loads, (run / history.NAME).read_text().splitlines())
    paces = [row["seconds"] for row in rows if row["kind"] == "train"]
    return state.step + max(0, int(MARGIN * seconds / median(paces[1:][-5:] or paces)))


def main(
    pack: Path,
    run: Path,
    minutes: Annotated[float, typer.Option(min=0, help="How long this call trains.")],
    total_minutes: Annotated[float | None, typer.Option(min=0, help="Of training, over all calls.")] = None,
    assignments: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
    device: str = "auto",
) -> None:
    deadline = time.monotonic() + 60 * minutes
    with launched(device) as world:
        settings = ["log_every=10", *(GPU_SETTINGS if world.device.type == "cuda" else []), *(assignments or [])]

        def go(steps: int, minutes: float) -> State:
            return train(make_plan("restorer", None, settings, steps=steps), pack, run, world, minutes=minutes)

        def as_main(value: Callable[[], Value]) -> Value:
            return world.gather(value() if world.is_main else None)[0]

        # The first steps compile kernels and say nothing about the pace. A resumed run keeps its plan meanwhile.
        saved = as_main(lambda: checkpoint.load(run))
        steps = saved["settings"]["steps"] if saved else UNPLANNED
        state = go(steps, 0)
        if state.step < steps and as_main(lambda: time.monotonic() < deadline):
            state = go(steps, min(TRIAL_MINUTES, minutes / 4))
        left = as_main(lambda: (deadline - time.monotonic()) / 60)
        if total_minutes is not None:
            steps = as_main(lambda: planned_steps(run, state, 60 * total_minutes - state.seconds))
        elif steps == UNPLANNED:
            steps = as_main(lambda: planned_steps(run, state, 60 * left))
        if steps > state.step and left > 0:
            go(steps, left)


if __name__ == "__main__":
    try:
        typer.run(main)
    except PointmendError as error:
        sys.exit(f"error: {error}")
