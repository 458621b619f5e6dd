"""The training loop."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import torch

from pointmend.errors import PointmendError
from pointmend.learn.datasets.cache import default_cache
from pointmend.learn.datasets.workers import in_workers, worker_count
from pointmend.learn.distributed import World
from pointmend.learn.synthesis.pair import Batch
from pointmend.learn.synthesis.sources import LabelledPairs
from pointmend.learn.training import checkpoint
from pointmend.learn.training.checkpoint import State
from pointmend.learn.training.data import open_data
from pointmend.learn.training.deadline import Deadline
from pointmend.learn.training.display import Display
from pointmend.learn.training.history import require_tensorboard
from pointmend.learn.training.learner import Learner
from pointmend.learn.training.plan import Plan
from pointmend.learn.training.run import BEST, LAST, Run, describe, find_checkpoint, locked
from pointmend.learn.training.samples import Samples
from pointmend.learn.training.validation import Validation

MOST_SKIPPED, SKIP_WINDOW = 2, 100  # more steps than this that are not finite, within this many, mean divergence


def train(
    plan: Plan,
    root: Path | None,
    out: Path,
    world: World,
    *,
    minutes: float | None = None,
    cache: Path | None = None,
    deadline: Deadline | None = None,
) -> State:
    """Start or resume the run in `out` on the data in `root`, until its last step or for `minutes`.

    With a `deadline`, the run has as many steps as fit before it, and the recipe's at most.
    """
    with locked(out, world):
        return _train(plan, root, out, world, minutes, cache, deadline)


def _train(
    plan: Plan,
    root: Path | None,
    out: Path,
    world: World,
    minutes: float | None,
    cache: Path | None,
    deadline: Deadline | None,
) -> State:
    if plan.recipe.tensorboard:
        require_tensorboard()
    plan, saved = find_checkpoint(out, plan, world)
    recipe, display = plan.recipe, Display(world.is_main)
    data = open_data(plan, root, cache or default_cache(), world, display)
    if isinstance(data.train, LabelledPairs) and plan.network.refiner is not None:
        plan.network.refiner.requires_grad_(False)  # a user's pairs do not say where each point belongs
    learner = Learner(plan.network, recipe, world)
    state = checkpoint.restore(out, saved, data.fingerprints, learner) if saved else State(data.fingerprints[0])
    with closing(Run(out, plan, data, learner, state)) as run:
        try:
            Loop(run, display, deadline).go(math.inf if minutes is None else 60 * minutes)
        except torch.OutOfMemoryError:
            raise PointmendError(
                f"{world.device} is out of memory; --set accumulate={2 * recipe.accumulate} needs about half as much"
            ) from None
        except torch._dynamo.exc.TorchDynamoException as error:
            cause = str(error).strip().partition("\n")[0]
            raise PointmendError(f"torch.compile failed ({cause}); go on with --set compile=false") from None
    return state


class Loop:
    def __init__(self, run: Run, display: Display, deadline: Deadline | None) -> None:
        self.run, self.display, self.state, self.learner = run, display, run.state, run.learner
        self.recipe, self.world = run.plan.recipe, run.learner.world
        self.samples = Samples.of(run.data.train, self.recipe, self.world)
        self.validation = Validation(run.data.val, self.recipe, self.world)
        self.per_epoch = len(run.data.train) / self.recipe.batch
        self.steps = self.most_steps = self.recipe.steps or math.ceil(self.recipe.epochs * self.per_epoch)
        self.deadline = deadline
        if self.state.step:
            self._fit_to_deadline(self.state.seconds / self.state.step)
        self.recent: list[dict[str, float]] = []
        self.bad_steps: list[int] = []

    def go(self, seconds: float) -> None:
        run, state = self.run, self.state
        where = f"{self.world.device.type}" + (f" in {self.world.size} processes" if self.world.size > 1 else "")
        self.display.say(f"training {self.recipe.model} on {run.data.summary} ({where})")
        if state.step:
            self.display.say(f"resuming after step {state.step:,} of {self.steps:,}")
        else:
            run.save_checkpoint()
            if run.plan.parent:  # the starting weights are the best until others beat them
                self._validate()

        with _stop_requests() as interrupted:
            self._take_steps(seconds, interrupted)
        if state.validated != state.step:
            run.save_checkpoint()
            self._validate()
        self._conclude()

    def _take_steps(self, seconds: float, interrupted: threading.Event) -> None:
        recipe, state = self.recipe, self.state
        every = recipe.validation.every or math.ceil(self.per_epoch)
        began = saved = previous = time.monotonic()
        with self.display.bar("training", state.step, self.steps) as advance:
            for parts in self._batches():
                waited = time.monotonic() - previous
                rate = recipe.optimizer.lr * recipe.schedule.share(state.step, self.steps, self.per_epoch)
                self.learner.network.anneal(state.step / self.steps)
                figures = self.learner.step(parts, state.step, rate)
                if not self._skipped(figures):
                    timing = {"lr": rate, "seconds": time.monotonic() - previous, "waiting": waited}
                    self.recent.append(figures | timing)
                state.step += 1
                self._fit_to_deadline(time.monotonic() - previous)
                advance(f"loss {figures['loss']:.4f}", self.steps)

                # Clocks and signals differ between processes, so they vote.
                now = time.monotonic()
                late = now - began >= seconds or (self.deadline is not None and self.deadline.pauses(now))
                votes = [interrupted.is_set() or late, now - saved >= 60 * recipe.checkpoint_minutes]
                stop, save = self._anyone(votes)
                stop = stop or state.step == self.steps
                if stop or state.step % recipe.log_every == 0:
                    self._report()
                state.seconds += now - previous
                if state.step % every == 0:
                    self._validate()
                elif save:
                    self.run.save_checkpoint()
                previous = time.monotonic()
                saved = previous if save or state.validated == state.step else saved
                if stop:
                    break

    def _fit_to_deadline(self, step_seconds: float) -> None:
        """Estimate the run's length again, unless its last step has been taken."""
        if self.deadline is None or self.state.step >= self.steps:
            return
        self.deadline.record(step_seconds)
        left = torch.tensor(float(self.deadline.steps_left(time.monotonic())), device=self.world.device)
        self.steps = min(self.most_steps, self.state.step + int(self.world.average(left)))

    def _batches(self) -> Iterator[list[Batch]]:
        steps, pinned = range(self.state.step, self.most_steps), self.world.device.type == "cuda"
        return in_workers(self.samples, steps, worker_count(self.recipe.workers, self.world), pinned)

    def _anyone(self, votes: list[bool]) -> list[bool]:
        if self.world.size == 1:
            return votes
        return (self.world.average(torch.tensor(votes, dtype=torch.float32, device=self.world.device)) > 0).tolist()

    def _skipped(self, figures: dict[str, float]) -> bool:
        """Whether the learner left this step out. Resuming would replay it, so only frequent ones stop the run."""
        if all(map(math.isfinite, figures.values())):
            return False
        step = self.state.step + 1
        self.bad_steps = [earlier for earlier in self.bad_steps if step - earlier < SKIP_WINDOW] + [step]
        if len(self.bad_steps) > MOST_SKIPPED:
            self._require_finite(figures, step)
        self.state.skipped += 1
        self.display.warn(f"step {step:,} was not finite and was skipped; that makes {self.state.skipped} in this run")
        return True

    def _require_finite(self, figures: dict[str, float], step: int) -> None:
        if bad := [name for name, value in figures.items() if not math.isfinite(value)]:
            raise PointmendError(
                f"{self.run.folder}: stopped at step {step:,}, where the {bad[0]} is not finite; the last good "
                "checkpoint is kept; try a lower optimizer.lr in another --out"
            )

    def _report(self) -> None:
        if not self.recent:
            return
        means = {name: sum(row[name] for row in self.recent) / len(self.recent) for name in self.recent[0]}
        self.recent.clear()
        self.run.record("train", means)
        if not self.display.live:
            self.display.say(
                f"step {self.state.step:,} of {self.steps:,}: loss {means['loss']:.4f}, {means['seconds']:.2f} s a step"
            )

    def _validate(self) -> None:
        began = time.monotonic()
        scores = self.validation(self.learner)
        self._require_finite({f"validation {name}": value for name, value in scores.items()}, self.state.step)
        if self.state.step:  # a deadline takes these for the time of the steps
            self.state.seconds += time.monotonic() - began
        step, figures = self.state.step, describe(scores, self.recipe.measure())
        if not step:
            self.state.start = scores
        self.run.keep(scores)
        self.run.save_checkpoint()
        best = ", the best so far" if self.state.best_step == step else ""
        self.display.say(f"step {step:,}: validation {figures}{best}" if step else f"starting weights: {figures}")

    def _conclude(self) -> None:
        state, measure = self.state, self.recipe.measure()
        if state.step < self.steps:
            self.display.say(f"stopped after step {state.step:,} of {self.steps:,}; the same command goes on")
        origin = f"is from step {state.best_step:,}" if state.best_step else "holds the starting weights"
        self.display.say(f"{self.run.folder / BEST} {origin}: {describe(state.best, measure)}")
        if not state.best_step:
            self.display.warn(f"no validation was better than the first; the trained weights are in {LAST}")
        elif state.start and state.start[measure] <= state.best[measure]:  # the folder came without them
            self.display.warn("the starting weights score at least as well on validation")


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Set on the first Ctrl-C or SIGTERM, so that the step can end. A second one has its usual effect."""
    requested = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()

    def put_back() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def request(*_: object) -> None:
        requested.set()
        put_back()

    before = {number: signal.signal(number, request) for number in numbers}
    try:
        yield requested
    finally:
        put_back()
