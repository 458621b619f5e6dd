import math
import os
import signal

import pytest
import torch
from training import toys

from pointmend.training import checkpoint, samples
from pointmend.training.learner import Learner
from pointmend.weights.files import load_weights


@pytest.mark.parametrize("model", ["pqdt-restorer", "seedformer-compact"])
def test_training_lowers_the_validation_distance(train, model):
    run = train(model=model, steps=40, validation__every=1000, schedule__warmup_steps=3, optimizer__lr=0.01).run
    untrained = train(out="start", model=model, steps=1).run
    (before,), (after,) = toys.log(untrained, "val"), toys.log(run, "val")
    assert after["input_cd_l1"] == before["input_cd_l1"]
    assert after["cd_l1"] < before["cd_l1"] and after["loss"] < 0.8 * before["loss"]


def test_the_log_holds_every_term_and_the_card_the_facts(train):
    run = train().run
    row = toys.log(run, "train")[-1]
    terms = set(row) - {"kind", "step", "loss", "gradient", "lr", "seconds", "waiting"}
    assert {"shape", "foreign", "move"} <= terms
    assert row["loss"] == pytest.approx(sum(row[name] for name in terms), rel=1e-5)
    card = load_weights(run)[1]
    assert (card.frame, card.up, card.input_points, card.sampling) == ("input", "any", 96, "farthest")
    assert card.training.startswith("3 steps of 4 pairs from 4 shapes, and 1 for validation")


@pytest.mark.parametrize("settings", [{}, {"optimizer__name": "adam"}, {"damage_on_device": True}])
def test_a_stopped_run_goes_on_exactly(train, settings):
    whole = train(out="whole", **settings).run
    assert "stopped after step 1 of 3" in train("--minutes", 0, **settings).out
    again = train(workers=1, **settings)
    assert "resuming after step 1" in again.out
    assert toys.same(toys.weights(whole), toys.weights(again.run))
    assert [row["loss"] for row in toys.log(whole, "train")] == [row["loss"] for row in toys.log(again.run, "train")]


def test_a_termination_signal_ends_the_step_and_saves(train, monkeypatch):
    step, handler = Learner.step, signal.getsignal(signal.SIGTERM)

    def interrupted(self, parts, number, rate):
        if number == 1:
            os.kill(os.getpid(), signal.SIGTERM)
        return step(self, parts, number, rate)

    monkeypatch.setattr(Learner, "step", interrupted)
    assert checkpoint.load(train(steps=50).run)["state"]["step"] == 2
    assert signal.getsignal(signal.SIGTERM) == handler


def test_a_run_can_be_made_longer_or_shorter(train):
    train("--minutes", 0, steps=100)
    run = train(steps=2).run
    finished = toys.weights(run)
    train(steps=1)
    assert toys.same(finished, toys.weights(run))
    train(steps=4)
    assert [row["step"] for row in toys.log(run, "train")] == [1, 2, 3, 4]


def test_other_settings_data_and_versions_are_refused(train, tmp_path):
    run = train(steps=1).run
    kept = (run / "checkpoint.pt").read_bytes()
    assert "optimizer.lr was 0.003, now 0.1" in train(optimizer__lr=0.1, fails=True).err
    assert "network.width was 16, now 32" in train(network__width=32, fails=True).err
    assert "other data" in train(data=toys.write_boxes(tmp_path / "other", ["a.ply", "b.ply"]), fails=True).err
    assert (run / "checkpoint.pt").read_bytes() == kept

    torch.save(checkpoint.load(run) | {"format_version": 99}, run / "checkpoint.pt")
    assert "format version 99 needs a newer pointmend" in train(fails=True).err
    (run / "checkpoint.pt").write_bytes(kept[:1000])
    assert "damaged" in train(fails=True).err
    (run / "checkpoint.pt").unlink()
    assert "holds model.safetensors but no checkpoint" in train(fails=True).err


def test_the_model_is_the_best_on_validation_and_not_the_last(train, monkeypatch):
    scores = iter([5.0, 3.0, 4.0])
    figures = dict.fromkeys(["cd_l2", "input_cd_l1", "input_cd_l2"], 1.0)
    monkeypatch.setattr("pointmend.training.loop.Validation.__call__", lambda *_: figures | {"cd_l1": next(scores)})
    train("--minutes", 0, validation__every=1)
    second = toys.weights(train("--minutes", 0, validation__every=1).run)
    run = train(validation__every=1).run
    assert toys.same(toys.weights(run, "model.safetensors"), second)
    assert not toys.same(toys.weights(run), second)


@pytest.mark.parametrize("model", ["pqdt-restorer", "seedformer-compact"])
def test_a_non_finite_loss_stops_the_run_and_leaves_the_last_good_checkpoint(train, monkeypatch, model):
    whole = train(out="whole", model=model, steps=4).run
    make = samples.Samples.__call__

    def spoiled(self, step):
        parts = make(self, step)
        if step == 2:
            parts[0].target[0, 0] = math.inf
        return parts

    with monkeypatch.context() as patch:
        patch.setattr(samples.Samples, "__call__", spoiled)
        result = train(model=model, steps=4, checkpoint_minutes=0, fails=True)
    assert "stopped at step 3, where the loss is not finite" in result.err
    assert checkpoint.load(result.run)["state"]["step"] == 2
    assert toys.same(toys.weights(train(model=model, steps=4).run), toys.weights(whole))


def test_a_rate_that_diverges_ends_in_one_line(train):
    result = train(steps=10, optimizer__lr=1e30, fails=True)
    assert "not finite" in result.err and result.err.count("\n") == 1
    assert all(tensor.isfinite().all() for tensor in checkpoint.load(result.run)["network"].values())


def test_mixed_precision_stays_close_to_float32(train):
    exact, mixed = (toys.log(train(out=p, precision=p, steps=1).run, "train")[0]["loss"] for p in ("float32", "bf16"))
    assert mixed != exact and mixed == pytest.approx(exact, rel=0.05)


def test_tensorboard_gets_the_same_figures(train):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    run = train(tensorboard=True, steps=2).run
    board = events.EventAccumulator(str(run / "tensorboard")).Reload()
    logged = [row["loss"] for row in toys.log(run, "train")]
    assert [event.value for event in board.Scalars("train/loss")] == pytest.approx(logged)


def test_a_terminal_gets_a_progress_bar(train, monkeypatch):
    monkeypatch.setattr(
        "pointmend.training.display.Display.__init__", lambda self, _: vars(self).update(speaks=1, live=1)
    )
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    result = train(steps=2)
    assert "2/2" in result.err and "s a step" not in result.out
