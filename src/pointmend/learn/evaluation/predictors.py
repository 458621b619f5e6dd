"""Ways to get from a case to the cloud that is scored."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch

from pointmend.errors import PointmendError
from pointmend.geometry.frame import Frame, input_frame
from pointmend.learn.datasets.benchmarks.base import Benchmark, Case, Sampling
from pointmend.learn.datasets.benchmarks.sampling import choose, fill
from pointmend.learn.evaluation.cases import Job
from pointmend.learn.evaluation.protocol import Protocol
from pointmend.learn.networks.network import Network
from pointmend.learn.networks.pqdt.selection import QuerySelection
from pointmend.learn.weights.files import load_weights, locate
from pointmend.learn.weights.stages import as_model
from pointmend.model.card import ModelCard
from pointmend.model.loading import shipped_models
from pointmend.restoration import Restorer
from pointmend.restoration.options import frame_from_whole
from pointmend.restoration.scan import FEWEST_POINTS

GPU_BATCH = 8


class Outcome(NamedTuple):
    given: np.ndarray  # the scan at the benchmark's size, without padding
    output: np.ndarray
    unrestored: bool = False  # the scan was too small, and stands for the output


Predictor = Callable[[Iterator[Job]], Iterator[tuple[Job, Outcome]]]


def one_by_one(predict: Callable[[Job], Outcome], jobs: Iterator[Job]) -> Iterator[tuple[Job, Outcome]]:
    for job in jobs:
        with job.blamed():
            outcome = predict(job)
        yield job, outcome


def load_predictor(
    model: str, benchmark: Benchmark, protocol: Protocol, device: torch.device, batch: int | None
) -> tuple[Predictor, Protocol, dict[str, Any]]:
    """The predictor for a model's name or path, the protocol with its frame, and what identifies the model."""
    network, card = load_weights(model)
    with locate(model).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    identity = {
        "name": locate(model).name,
        "sha256": digest,
        "frame": card.frame,
        "input_points": card.input_points,
        "sampling": card.sampling,
        "guided": network.guided,
    }
    if protocol.frame == "auto":
        # The points of such a network are only a prior, which no user gets, or lack those that `restore` adds.
        for_restore = (
            network.capabilities.assesses
            or network.capabilities.displaces
            or locate(model) in shipped_models().values()
        )
        protocol = protocol.in_frame("input" if for_restore else "benchmark")
    network = network.to(device)
    if protocol.frame == "input":
        whole = WholeRestoration(Restorer(as_model(network, card)), benchmark, protocol)
        return partial(one_by_one, whole), protocol, identity
    if protocol.selection_noise:
        network.anneal(0.0)
        for module in network.modules():
            if isinstance(module, QuerySelection):
                module.training = True  # not its children, whose batch norms stay as they are
    batch = batch or (1 if device.type == "cpu" else GPU_BATCH)
    return NetworkAlone(network, card, benchmark, protocol, device, batch), protocol, identity


def _guide(case: Case, protocol: Protocol) -> np.ndarray:
    """For a guided model. The scan itself is the guide that asks for nothing."""
    return case.guide if protocol.guide and case.guide is not None else case.scan


@dataclass(frozen=True)
class WholeRestoration:
    """All of `restore`, asked for as many points as the target has."""

    restorer: Restorer
    benchmark: Benchmark
    protocol: Protocol

    def __call__(self, job: Job) -> Outcome:
        case = job.case
        if len(np.unique(case.scan, axis=0)) < FEWEST_POINTS:  # as many of KITTI's are
            return Outcome(case.scan, case.scan, unrestored=True)
        guide = _guide(case, self.protocol) if self.restorer.guided else None
        result = self.restorer(case.scan, points=self.benchmark.output_points(case), up="y", guide=guide)
        return Outcome(case.scan, result.positions)


class _Shown(NamedTuple):
    """A case as the network gets it."""

    given: np.ndarray
    frame: Frame
    clouds: np.ndarray  # (1, N, 3), or (2, N, 3) with the guide
    seed: int


@dataclass
class NetworkAlone:
    """One pass of the network, in the frame that its card names, on up to `batch` cases at a time."""

    network: Network
    card: ModelCard
    benchmark: Benchmark
    protocol: Protocol
    device: torch.device
    batch: int = 1

    def __call__(self, jobs: Iterator[Job]) -> Iterator[tuple[Job, Outcome]]:
        while some := list(islice(jobs, self.batch)):
            cases = [self._shown(job) for job in some]
            for job, case, output in zip(some, cases, self._outputs(cases), strict=True):
                yield job, Outcome(case.given, case.frame.leave(output))

    def _outputs(self, cases: list[_Shown]) -> list[np.ndarray]:
        """A network that draws random numbers goes on case by case, so that each has a seed of its own."""
        if len(cases) > self.batch:
            return self._outputs(cases[: self.batch]) + self._outputs(cases[self.batch :])
        torch.manual_seed(cases[0].seed)
        before = self._random_state()
        try:
            outputs = self._forward(cases)
        except torch.OutOfMemoryError:
            if len(cases) == 1:
                raise
            self.batch = len(cases) // 2
        else:
            if len(cases) == 1 or self._random_state().equal(before):
                return outputs
            self.batch = 1
        return self._outputs(cases)

    @torch.inference_mode()
    def _forward(self, cases: list[_Shown]) -> list[np.ndarray]:
        clouds = torch.from_numpy(np.stack([case.clouds for case in cases], axis=1)).float().to(self.device)
        hints = {"guide": clouds[1]} if self.network.guided else {}
        return list(self.network(clouds[0], **hints).points.cpu().double().numpy())

    def _random_state(self) -> torch.Tensor:
        own = [] if self.device.type == "cpu" else [torch.get_device_module(self.device).get_rng_state(self.device)]
        return torch.cat([torch.get_rng_state(), *own])

    def _shown(self, job: Job) -> _Shown:
        case, rng, count = job.case, job.rng(), self.card.input_points
        rule: Sampling = self.card.sampling if self.protocol.sampling == "card" else self.protocol.sampling
        given = choose(case.scan, self.benchmark.conventions["input_points"], rule, rng)
        shown = given if count == self.benchmark.conventions["input_points"] else choose(given, count, rule, rng)
        with job.blamed():
            frame = self._frame(case, shown)
        clouds = [fill(frame.enter(shown), count, rule, rng)]
        if self.network.guided:
            clouds.append(fill(frame.enter(choose(_guide(case, self.protocol), count, rule, rng)), count, rule, rng))
        return _Shown(given, frame, np.stack(clouds), int(rng.integers(2**63)))

    def _frame(self, case: Case, shown: np.ndarray) -> Frame:
        if self.card.frame == self.benchmark.conventions["frame"]:
            return Frame(np.zeros(3), 1.0)
        if self.card.frame == "input":
            if np.ptp(shown, axis=0).any():
                return input_frame(shown)
            return Frame(shown[0], 1.0)  # KITTI has scans of one point
        if case.target is None:
            raise PointmendError(
                f"the model expects the complete object's {self.card.frame}, which this benchmark lacks; "
                "use --frame input"
            )
        return frame_from_whole(self.card.frame, case.target, "y")
