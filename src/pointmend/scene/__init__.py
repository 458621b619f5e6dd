"""From a sensor's frame to whole objects: read it, find its supports and objects, restore each, and keep them apart."""
