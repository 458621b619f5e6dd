"""Train the shipped model further, in calls that each end by the clock. It has never run on a GPU, only on a CPU.

    export PYTHONPATH=src
    python scripts/train_shipped.py shapes.pack first --minutes 9 --later-minutes 8
    python scripts/train_shipped.py shapes.pack second --minutes 9 --resume first

It is for machines that keep nothing between calls and limit a command's time and the size of the files that come back.
`--minutes` counts everything, preparing the shapes too. The call without `--later-minutes` ends the rate's decay.
To keep each result under 16 MiB, matrices are stored in float16 and the optimiser starts afresh in each call.
"""

import shutil
import sys
import time
from pathlib import Path
from typing import Annotated

import torch
import typer

from pointmend.atomic import atomic_path
from pointmend.errors import PointmendError
from pointmend.learn.distributed import World, launched
from pointmend.learn.training import checkpoint, history
from pointmend.learn.training.deadline import Deadline
from pointmend.learn.training.loop import train
from pointmend.learn.training.plan import make_plan
from pointmend.learn.training.run import BEST, LAST, SETTINGS
from pointmend.learn.weights.files import halved, load_weights, save_weights
from pointmend.ops.cpu.threads import usable_cores

MOST_STEPS = 10**7  # the clock decides
CLOSING_SECONDS = 20  # for the last validation and the files
GPU_SETTINGS = ["batch=64", "precision=bf16", "validation.every=1000"]


def shrink(results: Path) -> None:
    for path in [results / name for name in (BEST, LAST) if (results / name).exists()]:
        save_weights(*load_weights(path), path, half=True)
    if saved := checkpoint.load(results):
        saved["network"], saved["optimizer"]["state"] = halved(saved["network"]), {}
        with atomic_path(results / checkpoint.NAME) as draft:
            torch.save(saved, draft)


def bring_run(resume: Path, results: Path) -> None:
    """Copy a checkpoint into the results. From a folder, the log and the weights come too, if they are there."""
    names = (checkpoint.NAME, history.NAME, BEST, LAST)
    found = {name: resume / name for name in names} if resume.is_dir() else {checkpoint.NAME: resume}
    if not found[checkpoint.NAME].is_file():
        raise PointmendError(f"{resume}: no checkpoint to resume from")
    for name, path in found.items():
        if path.is_file():
            with atomic_path(results / name) as draft:
                shutil.copyfile(path, draft)


def kept_settings(results: Path) -> list[str]:
    """What a resumed run has to keep, whichever device it is on now."""
    saved = checkpoint.load(results)
    return [f"{name}={saved['settings'][name]}" for name in ("model", "batch")] if saved else []


def device_settings(world: World) -> list[str]:
    if world.device.type != "cuda":
        return []
    # Workers prepare the shapes and make the samples, which is what a GPU waits for.
    return [*GPU_SETTINGS, f"workers={max(1, usable_cores() // world.size - 1)}"]


def main(
    data: Annotated[Path, typer.Argument(help="A pack, or a folder of meshes.")],
    results: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    minutes: Annotated[float, typer.Option(min=0, help="How long this call takes, all told.")],
    later_minutes: Annotated[float, typer.Option(min=0, help="How long later calls will train.")] = 0,
    resume: Annotated[Path | None, typer.Option(help="An earlier call's results, or a checkpoint.")] = None,
    model: Annotated[str, typer.Option(help="The weights that a new run starts from, or a preset.")] = "default",
    assignments: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
    device: str = "auto",
) -> None:
    started = time.monotonic() - time.process_time()  # so that importing torch counts too
    stop = started + 60 * minutes - CLOSING_SECONDS
    deadline = Deadline(stop, stop + 60 * later_minutes)
    with launched(device) as world:
        if world.is_main and results.exists() and (results.is_file() or any(results.iterdir())):
            raise PointmendError(f"{results}: is not an empty folder; to go on from it, name it as --resume")
        try:
            if resume and world.is_main:
                bring_run(resume, results)
            kept = world.gather(kept_settings(results) if world.is_main else [])[0]
            settings = [f"model={model}", f"steps={MOST_STEPS}", *device_settings(world), *kept, *(assignments or [])]
            train(make_plan("solid", None, settings), data, results, world, deadline=deadline)
        finally:
            if world.is_main and (results / SETTINGS).exists():
                shrink(results)
            elif world.is_main and resume:  # the run was refused, so the folder holds nothing but our copies
                shutil.rmtree(results, ignore_errors=True)


if __name__ == "__main__":
    try:
        typer.run(main)
    except PointmendError as error:
        sys.exit(f"error: {error}")
