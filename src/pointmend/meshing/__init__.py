"""Closed triangle meshes, in NumPy: mending, flat bases, simplification and fine detail."""
