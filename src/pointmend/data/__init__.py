"""The example object."""
