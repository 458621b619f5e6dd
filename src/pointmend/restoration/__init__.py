"""From a user's cloud to a restored one: sample, correct, predict, find the surface, and merge."""

from pointmend.restoration.restorer import Restorer, restore

__all__ = ["Restorer", "restore"]
