"""What travels with a set of weights."""

from dataclasses import dataclass
from typing import Literal

Spread = tuple[float, float, float, float, float, float, float, float]


@dataclass(frozen=True)
class Capabilities:
    """What a network can take and give beyond restoring points. Each family's configuration has these."""

    guided: bool = False  # needs a guidance cloud
    box: bool = False  # takes the object's box
    hints: bool = False  # takes the other hints too
    marks: bool = False  # is told of thin walls and sheets
    assesses: bool = False  # gives an `Assessment`
    refines: bool = False  # has a patch network
    surface: bool = False  # has a surface stage
    straightens: bool = False  # has a network that undoes distortion
    displaces: bool = False  # answers a guide with moves of the scan's own points, and has no other stage


@dataclass(frozen=True)
class Tuning:
    """The thresholds of `restore` that were chosen for a model, on validation data.

    Attributes:
        passes: How many samples of the scan the networks run on. Their answers are averaged.
        quiet: The patch network's median move, in patch radii, below which a scan is clean and nothing moves.
        stray: The logit above which the patch network marks an outlier.
        foreign: The probability above which a point belongs to something else than the object.
        level: How far invented surface is moved outwards, in the object's radius. An unsure field shrinks.
        scene_level: The same for an object in a sensor's frame, where the space seen to be empty bounds the growth.
        sharpness: Multiplies the logit of the confidence, to calibrate it.
        volume_spread: The exponents of four `restoration.certainty.Doubts` in the low end of a volume's range, and then
            in its high end.
    """

    passes: int = 2
    quiet: float = 0.02
    stray: float = 0.5
    foreign: float = 0.5
    level: float = 0.0
    scene_level: float = 0.02
    sharpness: float = 1.0
    volume_spread: Spread = (1.7, 0.8, 0.4, 1.0, 0.1, 0.1, 0.1, 0.8)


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
    tuning: Tuning = Tuning()
