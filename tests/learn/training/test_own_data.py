from dataclasses import replace

import numpy as np
import pytest
from learn.training import toys

import pointmend
from pointmend.learn.weights.files import load_weights, save_weights


def write_clouds(folder, count):
    for seed in range(count):
        pointmend.write(toys.cloud(seed), folder / f"{seed}.ply")
    return folder


WRITERS = {
    "meshes": lambda folder: toys.write_boxes(folder, ["a.ply", "b.ply", "c.ply"]),
    "clouds": lambda folder: write_clouds(folder, 3),
    "pairs": lambda folder: toys.write_pairs(folder, 3),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_three_objects_fine_tune_the_shipped_model_with_its_surface_stage_for_restore(cli, tmp_path, kind):
    data, small = WRITERS[kind](tmp_path / "data"), toys.words({"batch": 2, "validation.pairs": 2, "rehearsal": 0})
    result = cli("train", "--data", data, "--out", tmp_path / "run", "--steps", 1, *small)
    assert result.code == 0, result.err
    assert f"2 {'objects with scans' if kind == 'pairs' else 'shapes'}, and 1 for validation" in result.out
    (shipped, old), (tuned, new) = load_weights("default"), load_weights(tmp_path / "run/last.safetensors")
    assert replace(new, description=old.description, training=old.training) == old
    assert 0 < max((a - b).abs().max() for a, b in zip(shipped.parameters(), tuned.parameters(), strict=True)) < 0.01
    # Boxes have no thin wall, and these scans no ground, so the layers that read those have nothing to learn.
    matrices = [name for name, weight in tuned.surface.named_parameters() if weight.ndim > 1]
    matrices = [name for name in matrices if "marks" not in name and "footing" not in name]
    before, after = shipped.surface.state_dict(), tuned.surface.state_dict()
    assert matrices and [name for name in matrices if before[name].equal(after[name])] == []
    assert toys.log(tmp_path / "run", "train")[0]["distance"] > 0
    if kind != "pairs":  # restoring knows nothing of the data, so one kind shows it
        return

    whole = toys.cloud(0)
    pointmend.write(whole[whole[:, 0] < 0.3], tmp_path / "scan.ply")
    assert cli("restore", tmp_path / "scan.ply", "-o", tmp_path / "whole.ply", "--model", tmp_path / "run").code == 0
    assert (pointmend.read(tmp_path / "whole.ply").attributes["origin"] == 2).any()


@pytest.mark.parametrize("hints", [0, 1])
def test_the_footing_layer_learns_from_scans_with_a_ground_and_from_no_others(cli, tmp_path, hints):
    cut_bases = {f"mixture.{kind}": 0 for kind in ("deform", "view", "views", "whole", "holes")} | {"mixture.base": 1}
    small = toys.words({"batch": 4, "validation.pairs": 2, "rehearsal": 0, "mixture.hints": hints} | cut_bases)
    result = cli(
        "train", "--data", WRITERS["meshes"](tmp_path / "data"), "--out", tmp_path / "run", "--steps", 1, *small
    )
    assert result.code == 0, result.err
    before, after = (load_weights(name)[0].surface.footing for name in ("default", tmp_path / "run/last.safetensors"))
    assert before.weight.equal(after.weight) == (not hints)


def test_bad_files_are_listed_first_and_test_files_never_read(train, tmp_path):
    data = toys.write_boxes(tmp_path / "data", ["a.ply", "b.ply", "test/c.ply"])
    for name in ("empty.ply", "test/empty.ply"):
        (data / name).touch()
    pointmend.write(toys.cloud(0, 20), data / "sparse.xyz")
    result = train(data=data, steps=1)
    assert [line.split(": ")[1] for line in result.err.splitlines()] == [
        f"skipped {data / name}" for name in ("empty.ply", "sparse.xyz")
    ]
    assert "1 shapes, and 1 for validation" in result.out


def test_without_usable_data_nothing_is_written(train, tmp_path):
    (tmp_path / "data").mkdir()
    assert "no meshes or clouds" in train(data=tmp_path / "data", fails=True).err
    (tmp_path / "data/a.ply").write_text("words")
    assert "no usable file" in train(data=tmp_path / "data", fails=True).err
    assert "no such folder" in train(data=tmp_path / "nothing", fails=True).err
    assert "no category 'boat'" in train(categories="boat", fails=True).err
    assert not (tmp_path / "run").exists()


def test_categories_narrow_both_splits(train):
    assert "2 shapes, and 1 for validation" in train(categories="Car", steps=1).out


def test_pairs_train_alike_in_any_unit_and_place(train, tmp_path):
    folders = toys.write_pairs(tmp_path / "m", 3), toys.write_pairs(tmp_path / "mm", 3, 1000, 5e6)
    runs = [train(out=f"run-{data.name}", data=data, model="pqdt-compact", steps=1).run for data in folders]
    near, far = (toys.log(run, "val")[0]["input_cd_l1"] for run in runs)
    assert far == pytest.approx(near, rel=0.1)


def test_pairs_leave_the_patch_network_alone(train, tmp_path):
    start, pairs = train(out="start", model="heads", steps=1).run, toys.write_pairs(tmp_path / "pairs", 3)
    before, after = toys.weights(start), toys.weights(train(data=pairs, model=start).run)
    changed = {name.split(".")[0] for name in before if not before[name].equal(after[name])}
    assert {"stem", "assessor", "upsampler"} <= changed and "refiner" not in changed
    assert "from scratch" in train(out="no", data=pairs, model="heads", fails=True).err


@pytest.mark.parametrize("kind", ["pairs", "meshes"])
def test_weights_that_need_the_true_frame_keep_it(train, boxes, tmp_path, kind):
    network, card = load_weights(train(out="start", model="seedformer-compact", steps=1).run)
    save_weights(network, replace(card, frame="unit-box", up="y", sampling="repeat"), tmp_path / "pcn.safetensors")
    data = boxes if kind == "meshes" else toys.write_pairs(tmp_path / "pairs", 2)
    card = load_weights(train(data=data, model=tmp_path / "pcn.safetensors", steps=1).run)[1]
    assert (card.frame, card.up, card.sampling) == ("unit-box", "y", "repeat")


def test_guides_and_guided_models_go_together(train, tmp_path):
    triples = toys.write_pairs(tmp_path / "triples", 3, guides=True)
    assert "takes none" in train(data=triples, model="pqdt-compact", fails=True).err
    assert "needs source/, guide/ and target/" in train(model="pqdt-compact-guided", fails=True).err
    assert load_weights(train(data=triples, model="pqdt-compact-guided", steps=1).run)[0].guided


@pytest.mark.parametrize(
    ("recipe", "model"), [("pqdt-deform", "pqdt-compact"), ("seedformer-shapenet55", "seedformer-compact")]
)
def test_a_papers_recipe_trains_by_epochs_without_the_test_split(train, tmp_path, recipe, model):
    root, names = tmp_path / "ShapeNet55-34", [f"02691156-m{number}.npy" for number in range(9)]
    for seed, name in enumerate(names):
        pointmend.write(toys.cloud(seed, 400).astype(np.float32), root / "shapenet_pc" / name)
    (root / "ShapeNet-55").mkdir()
    (root / "ShapeNet-55/train.txt").write_text("\n".join(names))
    (root / "ShapeNet-55/test.txt").write_text("02691156-absent.npy")
    run = train("--recipe", recipe, data=root, model=model, steps=None, epochs=2, mixture__target_points=128).run
    assert [row["step"] for row in toys.log(run, "val")] == [2, 4]
    card = load_weights(run)[1]
    assert (card.frame, card.up, card.input_points) == ("unit-sphere", "y", 96)


@pytest.mark.parametrize("kind", ["meshes", "pairs"])
@pytest.mark.parametrize(
    ("words", "part"), [(("--recipe", "straighten"), "straightener."), (("--set", "loss=surface"), "surface.")]
)
def test_the_straightener_and_the_surface_stage_each_train_alone(cli, tmp_path, kind, words, part):
    data, small = WRITERS[kind](tmp_path / "data"), toys.words({"batch": 2, "validation.pairs": 2})
    result = cli("train", *words, "--data", data, "--out", tmp_path / "run", "--steps", 1, *small)
    assert result.code == 0, result.err
    before, after = (load_weights(name)[0].state_dict() for name in ("default", tmp_path / "run/last.safetensors"))
    changed = {name for name in before if not before[name].equal(after[name])}
    assert changed and all(name.startswith(part) for name in changed)
    assert 0 < toys.log(tmp_path / "run", "train")[0]["loss"] < 5
