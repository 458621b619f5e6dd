"""Make trained weights the shipped `default`, with its card and in float16.

    python scripts/ship_weights.py runs/solid/last.safetensors --samples 1700000
    python scripts/ship_weights.py snapshots/*.safetensors --straightener runs/straight

The mean of a few snapshots of a run at a constant rate does about as well as its end after a decay.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import torch
import typer

from pointmend.learn.weights.files import load_weights, locate, save_weights
from pointmend.model.loading import DEFAULT_MODEL


def main(
    weights: Annotated[list[Path], typer.Argument(help="Weights of one network, which are averaged.")],
    straightener: Annotated[Path | None, typer.Option(help="Weights with a better one than the shipped.")] = None,
    samples: Annotated[int | None, typer.Option(help="How many they have been trained on in all.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write there instead, to try them first.")] = None,
) -> None:
    networks = [load_weights(path)[0] for path in weights]
    states, network = [each.state_dict() for each in networks], networks[-1]
    for name, values in states[-1].items():
        if values.is_floating_point():
            values.copy_(torch.stack([state[name] for state in states]).mean(dim=0))
    network.straightener = load_weights(straightener or DEFAULT_MODEL)[0].straightener
    card = load_weights(DEFAULT_MODEL)[1]
    if samples:
        card = replace(card, training=re.sub(r"^[\d,]+", f"{samples:,}", card.training))
    save_weights(network, card, path := out or locate(DEFAULT_MODEL), half=True)
    print(f"wrote {path}")


if __name__ == "__main__":
    typer.run(main)
