"""What the release with format version 2 wrote goes on.

`run/` was written with the arguments of `command`, and stopped after one step. So was the run of the recipe `restorer`
in `files.zip`, which also holds its clouds, their cache with signed distances, a pack, and the indexes of two generated
sets, which the first release wrote alike.
"""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from learn.training import toys

import pointmend
from pointmend.learn.datasets.pack import read_pack
from pointmend.learn.weights.files import load_weights

RUN = Path(__file__).with_name("run")


@pytest.fixture
def files(tmp_path):
    with zipfile.ZipFile(RUN.with_name("files.zip")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def command(folder):
    data = toys.write_boxes(folder / "boxes", ["a.ply", "b.ply"])
    settings = toys.tiny("pqdt-solid") | {"mixture.target_points": 96, "solids": 6, "batch": 2, "validation.pairs": 1}
    places = ["--data", data, "--cache", folder / "cache", "--out", folder / "run"]
    return ["train", *places, "--recipe", "solid", "--steps", 3, *toys.words(settings)]


def test_the_same_command_resumes_it_although_the_recipe_and_the_solids_have_changed(cli, tmp_path):
    shutil.copytree(RUN, tmp_path / "run")
    result = cli(*command(tmp_path))
    assert result.code == 0, result.err
    assert "resuming after step 1 of 3" in result.out
    assert load_weights(tmp_path / "run/last.safetensors")[0].config == load_weights(RUN)[0].config
    assert cli(*command(tmp_path), "--steps", 4).code == 0


def test_other_data_is_still_refused(cli, tmp_path):
    shutil.copytree(RUN, tmp_path / "run")
    words = command(tmp_path)
    toys.write_mesh(toys.box(9), tmp_path / "boxes/b.ply")
    assert "started on other data" in cli(*words).err


def test_its_weights_restore_but_know_no_sheets():
    restorer, points = pointmend.Restorer.load(RUN), toys.cloud(0)
    assert np.isfinite(restorer(points, mesh=True).positions).all()
    with pytest.raises(pointmend.PointmendError, match="not trained on sheets"):
        restorer(points, sheet=True)


@pytest.mark.parametrize("named", [["--recipe", "restorer"], ["--model", "pqdt-restorer"]])
def test_a_retired_recipe_or_preset_resumes_its_run_and_starts_none(cli, files, named):
    words = ["train", "--data", files / "clouds", "--cache", files / "cache", "--steps", 3, *named, "--out"]
    assert "batch was 2, now 3" in cli(*words, files / "restorer", "--set", "batch=3").err
    result = cli(*words, files / "restorer")
    assert result.code == 0 and "resuming after step 1 of 3" in result.out
    network, card = load_weights(files / "restorer")
    assert network.capabilities.refines and network.surface is None and card.licence == "MIT"
    assert "use --recipe solid" in cli(*words, files / "new").err and not (files / "new").exists()


def test_its_prepared_objects_are_used_and_their_signed_distances_made_again(cli, files):
    """That release's distances fill a cloud's hollows."""

    def stored():
        return {path: path.stat().st_ino for path in (files / "cache").rglob("*.npy")}

    before = stored()
    places = ["--data", files / "clouds", "--cache", files / "cache", "--out", files / "run"]
    result = cli("train", *places, "--steps", 1, *toys.words(toys.tiny("pqdt-solid") | {"batch": 2}))
    assert result.code == 0 and stored().items() > before.items()
    assert {path.parent.name for path in stored().keys() - before.keys()} == {"distances-v2"}
    assert toys.log(files / "run", "train")[0]["distance"] > 0


def test_its_pack_holds_the_same_meshes(files):
    for seed, shape in zip(range(2), read_pack(files / "shapes.pack"), strict=True):
        offsets = toys.box(seed).positions - toys.box(seed).positions.min(axis=0)
        np.testing.assert_allclose(shape.mesh().positions, offsets / offsets.max(), atol=1e-5)


def test_sets_that_it_began_to_generate_are_finished_and_read(cli, files):
    cars = toys.write_boxes(files / "boxes", ["a.ply", "b.ply"])
    for benchmark, folder, words in (
        ("pfs", files / "sheets", ["pfs-stand-in", "--count", 4]),
        ("occlusion", files / "occ", ["occlusion", "--cars", cars, "--views", 1]),
    ):
        assert "other settings" in cli("generate", *words, "-o", folder, "--seed", 1).err
        assert cli("generate", *words, "-o", folder).code == 0
        assert "generated" in cli("evaluate", "--benchmark", benchmark, "--data", folder, "--model", "none").out
