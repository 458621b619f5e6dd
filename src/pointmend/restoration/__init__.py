"""From a user's cloud to a restored one: thin, clean, predict, fill and merge."""

from pointmend.restoration.restorer import Restorer, restore

__all__ = ["Restorer", "restore"]
