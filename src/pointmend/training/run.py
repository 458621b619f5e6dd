"""A run's folder: its checkpoint, its best and last weights and its log. Only the main process writes."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock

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
LOCK = ".lock"


@contextmanager
def locked(folder: Path, world: World) -> Iterator[None]:
    """Keep other runs out of the folder. The system frees the lock when its process ends, however that happens."""
    with ExitStack() as stack:
        problem = _lock(folder, stack) if world.is_main else None
        if problem := world.gather(problem)[0]:
            raise PointmendError(f"{folder}: {problem}")
        yield


def _lock(folder: Path, stack: ExitStack) -> str | None:
    """Take the lock until `stack` closes, or say why not."""
    if folder.is_file():
        return "is a file; a run needs a folder"
    new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / LOCK, timeout=0)
        lock.acquire()
    except filelock.Timeout:
        return "another run is training in this folder; wait for it, or use another --out"
    except NotImplementedError:  # some clusters' file systems have no locks
        return None
    except OSError as error:
        return f"cannot be written: {error.strerror or error}"
    if new:
        stack.callback(_remove_if_unused, folder)
    stack.callback(lock.release)
    return None


def _remove_if_unused(folder: Path) -> None:
    """A run that is refused before it starts leaves no folder."""
    with suppress(OSError):
        if {path.name for path in folder.iterdir()} <= {LOCK}:
            (folder / LOCK).unlink(missing_ok=True)
            folder.rmdir()


def find_checkpoint(folder: Path, plan: Plan, world: World) -> dict[str, Any] | None:
    """The checkpoint to go on from. The main process reads it for all, so machines need no shared folder."""
    found: dict[str, Any] | PointmendError | None = None
    if world.is_main:
        try:
            found = checkpoint.load(folder)
            if found:
                checkpoint.check_settings(folder, found, plan.recipe)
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
