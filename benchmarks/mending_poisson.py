"""Open3D's screened Poisson surface for each damaged mesh in a folder. It runs alone, so in any environment."""

import sys
from pathlib import Path

import open3d

DEPTH = 8

for path in sorted(Path(sys.argv[1]).glob("*.damaged.ply")):
    mesh = open3d.io.read_triangle_mesh(str(path)).compute_vertex_normals()
    cloud = open3d.geometry.PointCloud(mesh.vertices)
    cloud.normals = mesh.vertex_normals
    surface = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, depth=DEPTH, n_threads=1)[0]
    open3d.io.write_triangle_mesh(str(path).replace(".damaged.", ".poisson."), surface)
