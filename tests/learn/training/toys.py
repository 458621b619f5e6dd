"""Toy meshes, tiny networks and short runs for the training tests."""

import json
from dataclasses import replace

import numpy as np
import torch
from safetensors.torch import load_file

from pointmend import io
from pointmend.cloud import PointCloud
from pointmend.geometry.surface import sample_surface

CORNERS = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
QUADS = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
FACES = np.concatenate([QUADS[:, :3], QUADS[:, [0, 2, 3]]])

SMALL = {"batch": 4, "log_every": 1, "validation.pairs": 4, "mixture.input_points": 96, "mixture.patches": 4}
_UPSAMPLE = {"rates": [2, 2], "width": 8, "neighbors": 3, "attention_width": 8, "attention_hidden": 8, "point_width": 8}
_PQDT = {
    **{"stem_points": [32, 16], "stem_widths": [8, 16], "stem_neighbors": 4, "width": 16, "heads": 2, "mlp_width": 16},
    **{"encoder_blocks": [1, 1], "decoder_blocks": [1, 1], "global_width": 16, "geometry_neighbors": 3},
    **{"sphere_points": 16, "pseudo_queries": 24, "input_candidates": 8, "queries": 24},
}
_SEEDFORMER = {
    **{"encoder_points": [32, 16], "encoder_widths": [16, 16], "group_size": 4, "code_hidden": 16, "code_width": 16},
    **{"seeds": 32, "seed_hidden": 16, "seed_width": 16, "queries": 32},
}


def tiny(model):
    """The settings that shrink a preset. `heads` is pqdt-compact with the parts that learn from labels."""
    if model == "heads":
        return tiny("pqdt-compact") | {"network.assess": True, "network.takes_box": True, "network.refiner_width": 8}
    sizes = (_SEEDFORMER if model.startswith("seedformer") else _PQDT) | {
        f"upsample.{k}": v for k, v in _UPSAMPLE.items()
    }
    if model == "pqdt-solid":
        sizes |= {"surface_width": 2, "surface_blocks": 4, "surface_mlp_ratio": 3}
    return {"model": model, **SMALL, **{f"network.{key}": value for key, value in sizes.items()}}


def words(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def box(seed):
    return PointCloud(CORNERS * np.random.default_rng(seed).uniform(0.3, 1, 3), faces=FACES)


def cloud(seed, count=1500):
    return sample_surface(box(seed), count, np.random.default_rng(seed)).positions


def write_mesh(mesh, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = ["ply", "format ascii 1.0", f"element vertex {len(mesh)}", *(f"property double {axis}" for axis in "xyz")]
    header += [f"element face {len(mesh.faces)}", "property list uchar int vertex_indices", "end_header"]
    rows = [" ".join(map(str, row)) for row in mesh.positions] + ["3 " + " ".join(map(str, row)) for row in mesh.faces]
    path.write_text("\n".join(header + rows) + "\n")


def write_boxes(folder, names):
    for seed, name in enumerate(names):
        write_mesh(box(seed), folder / name)
    return folder


def write_pairs(folder, count, scale=1.0, shift=0.0, guides=False):
    for seed in range(count):
        whole = cloud(seed)
        parts = {"complete": whole, "partial": whole[whole[:, 0] < 0]} | ({"guide": whole[::3]} if guides else {})
        for role, points in parts.items():
            io.write(points * scale + shift, folder / role / f"{seed}.npy")
    return folder


def moved(mesh, scale, shift):
    return replace(mesh, positions=mesh.positions * scale + shift)


def log(run, kind):
    return [row for row in map(json.loads, (run / "log.jsonl").read_text().splitlines()) if row["kind"] == kind]


def weights(run, name="last.safetensors"):
    return load_file(run / name)


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)
