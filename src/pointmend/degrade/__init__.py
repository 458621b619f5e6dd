"""Seeded damage. Each function takes a cloud and returns a new one whose attributes still follow their points."""

from pointmend.degrade.deformation import GaborField, deform
from pointmend.degrade.points import add_noise, add_outliers, crop, subsample, thin_unevenly
from pointmend.degrade.sensors import depth_scan, lidar_scan, occlude

__all__ = [
    "GaborField",
    "add_noise",
    "add_outliers",
    "crop",
    "deform",
    "depth_scan",
    "lidar_scan",
    "occlude",
    "subsample",
    "thin_unevenly",
]
