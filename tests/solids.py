"""Small closed meshes for tests, and ways to damage them."""

import manifold3d
import numpy as np
import trimesh

from pointmend import PointCloud
from pointmend.meshing.crossing import crossing_pairs
from pointmend.meshing.measures import Extent
from pointmend.meshing.topology import renumber, used


def ball(level=4, radius=1.0, centre=(0, 0, 0)):
    sphere = trimesh.creation.icosphere(level)
    return PointCloud(radius * sphere.vertices + centre, faces=np.array(sphere.faces))


def mesh_of(solid, edge=None):
    mesh = (solid if edge is None else solid.refine_to_length(edge)).to_mesh64()
    return PointCloud(np.array(mesh.vert_properties[:, :3]), faces=mesh.tri_verts.astype(np.int64))


def block(size=(1, 1, 1), corner=(0, 0, 0), edge=None):
    return mesh_of(manifold3d.Manifold.cube(size).translate(corner), edge)


def together(*meshes):
    firsts = np.cumsum([0, *map(len, meshes)])
    faces = [mesh.faces + first for mesh, first in zip(meshes, firsts, strict=False)]
    return PointCloud(np.concatenate([mesh.positions for mesh in meshes]), faces=np.concatenate(faces))


def without(mesh, lost):
    """The mesh less the faces whose (F, 3) centres `lost` picks."""
    faces = mesh.faces[~lost(mesh.positions[mesh.faces].mean(axis=1))]
    part = mesh[kept := used(faces, len(mesh))]
    part.faces = renumber(faces, kept)
    return part


def solid_volume(mesh):
    """The volume by manifold3d, which must accept the mesh."""
    solid = manifold3d.Manifold(manifold3d.Mesh64(np.array(mesh.positions), np.array(mesh.faces, np.uint64)))
    assert solid.status() == manifold3d.Error.NoError
    assert trimesh.Trimesh(mesh.positions, mesh.faces, process=False).is_volume
    return solid.volume()


def euler(faces):
    """The Euler characteristic of a closed mesh: 2 for each piece or hollow, less 2 for each tunnel."""
    return len(np.unique(faces)) - len(faces) // 2


def crossings(points, faces):
    """How many pairs of faces pass through each other."""
    extent = Extent.of(points)
    return len(crossing_pairs(extent.enter(points), faces, faces)) // 2
