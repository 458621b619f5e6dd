"""The one shading model, which `raster.py` follows for pictures and `renderer.js` for pages."""

BACKGROUND = (250, 250, 251)
INK = (32, 37, 46)
LIGHT = (-0.35, 0.62, 0.70)  # in view axes
# (ambient, diffuse). The normals of points are estimates, whose noise would speckle under a harder light.
POINT_LIGHTING, MESH_LIGHTING = (0.66, 0.42), (0.62, 0.48)
MIN_RADIUS = 0.8  # pixels
# Eye-dome lighting: (reach as a share of the view's radius, strength). The first draws edges, the others hollows.
EYE_DOME = ((0.004, 0.35), (0.025, 0.35), (0.07, 0.35))
DEPTH_SLACK = 0.012  # steps smaller than this, such as between neighbouring splats, cast little shade
