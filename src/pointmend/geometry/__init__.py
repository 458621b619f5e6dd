"""Geometry of single clouds and meshes, in NumPy."""
