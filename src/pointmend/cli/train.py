"""`pointmend train`."""

from pathlib import Path
from typing import Annotated

import typer

from pointmend.cli.options import Networks
from pointmend.errors import PointmendError

DATA_HELP = (
    "A folder of meshes, complete clouds or damaged/complete pairs; a benchmark; a pack. Only the recipe guided needs"
    " none."
)


def command(
    out: Annotated[Path, typer.Option("--out", "-o", help="The run's folder. The same command again resumes.")],
    data: Annotated[Path | None, typer.Option(help=DATA_HELP)] = None,
    model: Annotated[
        str | None,
        typer.Option(help="Weights to fine-tune, or a preset to train from scratch. [default: the shipped model]"),
    ] = None,
    networks: Networks = None,
    steps: Annotated[int | None, typer.Option(min=1, help="The length of the whole run.")] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0, help="Stop with a checkpoint after training this long.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(help="Named settings, such as solid, pqdt-shapenet55 or seedformer-pcn.")
    ] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting, such as optimizer.lr=0.001.")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    cache: Annotated[Path | None, typer.Option(help="Where prepared shapes go. [default: ~/.cache/pointmend]")] = None,
) -> None:
    """Fine-tune the shipped model on your own shapes, or train any preset. Writes OUT/model.safetensors."""
    from pointmend.learn.distributed import launched
    from pointmend.learn.networks.registry import is_outside
    from pointmend.learn.training.loop import train
    from pointmend.learn.training.plan import make_plan

    plan = make_plan(recipe, config, assignments or (), model=model, steps=steps)
    if networks and not is_outside(plan.recipe.network):
        raise PointmendError(
            f"this would train {plan.recipe.model}; give --model the name that {networks[0]} registers"
        )
    with launched(device) as world:
        train(plan, data, out, world, minutes=minutes, cache=cache)
