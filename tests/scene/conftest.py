import numpy as np
import pytest

import pointmend
from pointmend.scene.example import example_frame


@pytest.fixture(scope="session")
def example():
    """1 is a carton, 2 a bottle behind it, 3 a can, 4 a flat box, and 5 a ball on that."""
    return example_frame(320)


@pytest.fixture(scope="session")
def frame(example):
    return pointmend.read_depth(example.depth, example.intrinsics)


@pytest.fixture(scope="session")
def truth(example, frame):
    """Each point's object."""
    return example.masks.ravel()[frame.metadata["pixels"]]


@pytest.fixture(scope="session")
def table(example):
    return example.camera.enter_planes(np.array([0.0, 1, 0, 0]))
