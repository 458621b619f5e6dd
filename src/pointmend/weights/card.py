"""What travels with a set of weights."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ModelCard:
    """How a network expects its input, and where its weights came from.

    Attributes:
        frame: `input` is found from the scan alone (`geometry.frame.input_frame`). The others need the complete object:
            `unit-sphere` has its mean at the origin and its farthest point at 1, as in ShapeNet-55; `unit-box` has its
            bounding box centred with a diagonal of 1, as in PCN.
        up: The axis that points up, or `any`.
        input_points: The size of the clouds that the network was trained on.
        sampling: How a cloud is brought to that size: by `farthest` point sampling, or at random with short clouds
            filled by `repeat`ing rows or with `zero` rows.
    """

    frame: Literal["input", "unit-sphere", "unit-box"] = "input"
    up: Literal["any", "y"] = "any"
    input_points: int = 2048
    sampling: Literal["farthest", "repeat", "zero"] = "farthest"
    description: str = ""
    training: str = ""
    licence: str = ""
