"""A run's folder: its checkpoint, its best and last weights and its log. Only the main process writes."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from pointmend.atomic import atomic_path
from pointmend.distributed import World
from pointmend.errors import PointmendError
from pointmend.training import checkpoint
from pointmend.training.checkpoint import State
from pointmend.training.datasets import Data
from pointmend.training.history import History
from pointmend.training.learner import Learner
from pointmend.training.plan import Plan
from pointmend.weights.card import ModelCard
from pointmend.weights.files import save_weights

BEST, LAST, SETTINGS = "model.safetensors", "last.safetensors", "settings.json"


def find_checkpoint(folder: Path, plan: Plan, world: World) -> dict[str, Any] | None:
    """The checkpoint to go on from. The main process reads it for all, so machines need no shared folder."""
    found: dict[str, Any] | PointmendError | None = None
    if world.is_main:
        try:
            found = checkpoint.load(folder)
            if found:
                checkpoint.check_settings(folder, found, plan.recipe)
            elif folder.is_file():
                raise PointmendError(f"{folder}: is a file; a run needs a folder")
            elif taken := [name for name in (BEST, LAST) if (folder / name).exists()]:
                raise PointmendError(f"{folder}: holds {taken[0]} but no checkpoint to go on from; use another --out")
        except PointmendError as error:
            found = error
    found = world.gather(found)[0]
    if isinstance(found, PointmendError):
        raise found
    return found


class Run:
    def __init__(self, folder: Path, plan: Plan, data: Data, learner: Learner, state: State) -> None:
        self.folder, self.plan, self.data, self.learner, self.state = folder, plan, data, learner, state
        self.writes = learner.world.is_main
        self.history = None
        if self.writes:
            for draft in folder.glob(f".{'?' * 32}.part.*"):  # left by a killed process
                draft.unlink()
            with atomic_path(folder / SETTINGS) as draft:
                draft.write_text(json.dumps(plan.recipe.flat(), indent=2) + "\n")
            self.history = History(folder, state.step, plan.recipe.tensorboard)

    def record(self, kind: str, figures: dict[str, float]) -> None:
        if self.history:
            self.history.record(kind, self.state.step, figures)

    def save_checkpoint(self) -> None:
        if self.writes:
            checkpoint.save(self.folder, self.state, self.learner)

    def keep(self, scores: dict[str, float]) -> None:
        """Store the weights that got these validation scores, also as the best if they are."""
        state, measure = self.state, self.plan.recipe.validation.choose_by
        state.validated = state.step
        if not state.best or scores[measure] < state.best[measure]:
            state.best, state.best_step = scores, state.step
        self.record("val", scores)
        if self.writes:
            for name in (BEST, LAST) if state.best_step == state.step else (LAST,):
                save_weights(self.learner.network, self._card(scores), self.folder / name)

    def close(self) -> None:
        if self.history:
            self.history.close()

    def _card(self, scores: dict[str, float]) -> ModelCard:
        # No times or folders: the same run gives the same file.
        recipe, parent = self.plan.recipe, self.plan.parent
        model = Path(recipe.model).name
        training = (
            f"{self.state.step:,} steps of {recipe.batch} pairs from {self.data.summary}; {recipe.optimizer.name} at "
            f"{recipe.optimizer.lr:g}, seed {recipe.seed}. Validation {describe(scores)}."
        )
        return replace(
            self.data.card,
            description=f"Fine-tuned from {model}" if parent else f"{model}, trained from scratch",
            training=training + (f" Before that: {parent.training}" if parent and parent.training else ""),
            licence=recipe.licence or (parent.licence if parent else ""),
        )


def describe(scores: dict[str, float]) -> str:
    return ", ".join(
        f"{title} {scores[name]:.2f} (input {scores['input_' + name]:.2f})"
        for title, name in (("CD-L1", "cd_l1"), ("CD-L2", "cd_l2"))
    )
