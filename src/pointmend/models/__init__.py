"""The networks, by preset name or by configuration."""

from pointmend.models.prediction import Prediction
from pointmend.models.registry import create_model

__all__ = ["Prediction", "create_model"]
