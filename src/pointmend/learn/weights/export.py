"""A network's stages as ONNX graphs, in the archive that `model.graphs` runs. It needs onnx and onnxscript."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from pointmend.atomic import atomic_path
from pointmend.geometry.frame import Frame
from pointmend.geometry.guidance import Feature
from pointmend.geometry.hints import Hints
from pointmend.geometry.patches import cut_patches
from pointmend.learn.networks.network import Network
from pointmend.learn.weights.files import load_weights
from pointmend.learn.weights.stages import STAGES, Tensors, as_model
from pointmend.model.card import ModelCard
from pointmend.model.conventions import SCAN_POINTS, marked
from pointmend.model.graphs import MANIFEST, SUFFIX
from pointmend.model.interface import Arrays

DOMAIN = "pointmend"  # of the nodes that stand for our kernels
SEARCHES = ("farthest_points", "nearest_neighbors")
OPSET = 20
# The inputs whose second axis may have any length.
LENGTHS = {"patches": "P", "sizes": "P", "places": "Q", "sensor": "V", "camera": "V", "ranges": "V", "anchors": "A"}
FIXED, WEIGHTS = -2, -1  # the turns of values that depend on nothing, and on nothing but the weights


def export(weights: Path) -> Path:
    """Write the graphs beside a weights file. They suit any weights of the same configuration."""
    network, card = load_weights(weights)
    files: dict[str, bytes] = {}
    stages = {}
    for stage, inputs in example_inputs(network, card).items():
        model, outputs = _traced(network, stage, inputs)
        steps = list(_steps(_tidied(model), set(network.state_dict())))
        for number, step in enumerate(steps):
            if "graph" in step:
                files[name := f"{stage}-{number}.onnx"] = _optimised(step["graph"])
                step["graph"] = name
        stages[stage] = {"outputs": outputs, "steps": steps}
    manifest = {"config": asdict(network.config), "capabilities": asdict(network.capabilities), "stages": stages}
    with atomic_path(path := weights.with_suffix(SUFFIX)) as draft, ZipFile(draft, "w") as archive:
        for name, contents in (files | {MANIFEST: json.dumps(manifest).encode()}).items():
            archive.writestr(ZipInfo(name), contents, ZIP_DEFLATED)  # without a date, so that an export repeats
    return path


def example_inputs(network: Network, card: ModelCard) -> dict[str, Arrays]:
    """What each of the network's stages is given for a made-up scan."""
    model, given = as_model(network, card), {}

    def record(stage: str, inputs: Arrays) -> Arrays:
        given[stage] = inputs
        return model.runner(stage, inputs)

    recording, takes, size = replace(model, runner=record), network.capabilities, card.input_points
    scan = np.random.default_rng(0).uniform(-0.5, 0.5, (max(SCAN_POINTS, size), 3))
    if takes.displaces:
        recording.displace(Feature.of(scan[:70] + 1, scan).anchors, scan[:100])
        return given
    hints, marks = Hints().arrays(Frame(np.zeros(3), 1.0), scan, slots=2), marked(np.zeros(len(scan)), False, size)
    prior = recording.predict(scan[:size], hints, marks[:size], scan[-size:] if takes.guided else None)
    if takes.refines:
        patches = cut_patches(scan, np.arange(100))
        recording.refine(patches.points, patches.sizes)
    if takes.straightens:
        recording.straighten(scan)
    if takes.surface:
        assert prior.log_error is not None
        recording.read(recording.encode(scan[:SCAN_POINTS], prior.points, prior.log_error, hints, marks), scan[:100])
    return given


class _Stage(nn.Module):
    def __init__(self, network: Network, stage: str) -> None:
        super().__init__()
        self.network, self.stage = network, stage

    def forward(self, given: Tensors) -> tuple[Tensor, ...]:
        return tuple(STAGES[self.stage](self.network, given).values())


def _traced(network: Network, stage: str, inputs: Arrays) -> tuple[onnx.ModelProto, list[str]]:
    """The whole stage as one graph with nodes for our kernels, and the names of its outputs."""
    given = {name: torch.from_numpy(values) for name, values in inputs.items()}
    outputs = list(STAGES[stage](network, given))
    lengths = LENGTHS | ({"features": "P"} if stage == "decide" else {})
    program = torch.onnx.export(
        _Stage(network, stage).eval(),
        kwargs={"given": given},
        input_names=list(given),
        output_names=outputs,
        opset_version=OPSET,
        dynamic_shapes={"given": {name: {1: lengths[name]} if name in lengths else None for name in given}},
        custom_translation_table={getattr(torch.ops.pointmend, name).default: _kernel_node(name) for name in SEARCHES},
        optimize=False,  # that optimiser's graphs give NaNs
        verbose=False,
    )
    assert program is not None
    return program.model_proto, outputs


def _kernel_node(name: str) -> Any:
    from onnxscript import evaluator, ir

    def node(*arguments: Any) -> Any:
        *clouds, count = arguments
        made = ir.Node(DOMAIN, name, clouds, [ir.AttrInt64("count", count)])
        evaluator.default().nodes.append(made)
        return made.outputs[0]

    return node


def _tidied(model: onnx.ModelProto) -> onnx.ModelProto:
    """With every value's type, the weights' stored names, and no cast that waits for a value just to learn its type."""
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    graph = model.graph
    for named in (*graph.initializer, *graph.value_info):
        named.name = named.name.removeprefix("network.")
    types = _types(graph)
    for node in graph.node:
        node.input[:] = [name.removeprefix("network.") for name in node.input]
        if node.op_type == "CastLike":
            node.op_type, kind = "Cast", types[node.input.pop()].tensor_type.elem_type
            node.attribute.append(onnx.helper.make_attribute("to", kind))
    return model


def _types(graph: onnx.GraphProto) -> dict[str, onnx.TypeProto]:
    return {value.name: value.type for value in (*graph.value_info, *graph.input, *graph.output)}


def _steps(model: onnx.ModelProto, weights: set[str]) -> Iterator[dict[str, Any]]:
    """The graph, cut at our kernels. A value's turn is the number of kernels on the longest way to it."""
    graph = model.graph
    turns = {"": FIXED} | {value.name: 0 for value in graph.input}
    turns |= {tensor.name: WEIGHTS if tensor.name in weights else FIXED for tensor in graph.initializer}
    for node in graph.node:
        turn = max((turns[name] for name in node.input), default=FIXED)
        turns |= dict.fromkeys(node.output, max(turn, 0) + 1 if node.domain == DOMAIN else turn)

    # From the last turn back, so that each graph gives only what a later step needs.
    wanted, steps = {value.name for value in graph.output}, []
    for turn in range(max(turns.values()), WEIGHTS - 1, -1):
        own = [node for node in graph.node if max(turns[node.output[0]], WEIGHTS) == turn]
        outputs = [name for node in own if node.domain != DOMAIN for name in node.output if name in wanted]
        if outputs:
            part = _part(model, turns, turn, outputs)
            wanted |= {value.name for value in part.graph.input}
            steps.append({"graph": part, "inputs": [value.name for value in part.graph.input], "outputs": outputs})
        for node in own:
            if node.domain == DOMAIN and node.output[0] in wanted:
                wanted |= set(node.input)
                names = {"inputs": list(node.input), "outputs": list(node.output)}
                steps.append({"kernel": node.op_type, "count": node.attribute[0].i, **names})
    return reversed(steps)


def _part(model: onnx.ModelProto, turns: dict[str, int], turn: int, outputs: list[str]) -> onnx.ModelProto:
    """The nodes of one turn that lead to the outputs, with the constants that they need and no notes on our source."""
    graph, needed, nodes = model.graph, set(outputs), []
    for node in reversed(graph.node):
        if node.domain != DOMAIN and turns[node.output[0]] in (turn, FIXED) and needed & set(node.output):
            needed |= set(node.input)
            nodes.append(onnx.helper.make_node(node.op_type, node.input, node.output))
            nodes[-1].attribute.extend(node.attribute)
    made = {name for node in nodes for name in node.output}
    types = _types(graph)
    inputs = sorted(name for name in needed - made if turns[name] != FIXED)
    part = onnx.helper.make_graph(
        nodes[::-1],
        "step",
        [onnx.helper.make_value_info(name, types[name]) for name in inputs],
        [onnx.helper.make_value_info(name, types[name]) for name in outputs],
        [
            onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name)
            for tensor in graph.initializer
            if tensor.name in needed and turns[tensor.name] == FIXED
        ],
    )
    return onnx.helper.make_model(
        part, opset_imports=[onnx.helper.make_opsetid("", OPSET)], ir_version=model.ir_version
    )


def _optimised(model: onnx.ModelProto) -> bytes:
    """With onnxruntime's basic optimisations, which would be slow at each start. They suit any CPU."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(path := Path(folder) / "step.onnx")
        unwanted = {"TransposeOptimizer"}  # it undoes the layouts that the networks choose for speed
        onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], disabled_optimizers=unwanted
        )
        return path.read_bytes()
