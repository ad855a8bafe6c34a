"""Reads a network back from the ONNX file that export wrote, so that training can go on from it."""

import dataclasses
import json
import tempfile
from pathlib import Path

import onnx
import torch
from torch import Tensor

from .export import export
from .network import TypeFormer
from .presets import Shape


def constants(model: onnx.ModelProto) -> dict[tuple[str, int], Tensor]:
    """Each initialiser, by the node and the input that use it."""
    stored = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in model.graph.initializer}
    uses = [(node, place, name) for node in model.graph.node for place, name in enumerate(node.input) if name in stored]
    found = {}
    for node, place, name in uses:
        # The exporter folds a range encoding's centres into positions minus centres, and negates its spreads.
        if name.startswith("onnx::Mul"):
            found[node.name, place] = -stored[name][0]
        elif not name.startswith("onnx::Exp"):
            found[node.name, place] = stored[name]
    return found


def recover(path: Path) -> TypeFormer:
    """The exporter renames, transposes and regroups weights. A network whose every weight is its own
    number, once exported, shows where each went."""
    model = onnx.load(path)
    settings = json.loads({entry.key: entry.value for entry in model.metadata_props}.get("keyprint.settings", "{}"))
    if not settings:
        raise SystemExit(f"{path}: it was not trained here, so its shape is unknown")
    network = TypeFormer(Shape(**{field.name: settings[field.name] for field in dataclasses.fields(Shape)}))
    weights = [each for each in network.state_dict().values() if each.is_floating_point()]
    sizes = [each.numel() for each in weights]

    def fill(values: Tensor) -> None:
        for weight, part in zip(weights, values.split(sizes), strict=True):
            weight.copy_(part.view_as(weight))

    fill(torch.arange(sum(sizes), dtype=torch.float32))
    with tempfile.TemporaryDirectory() as folder:
        export(network, Path(folder, "numbered.onnx"), {})
        numbered = constants(onnx.load(Path(folder, "numbered.onnx")))
    trained, values = constants(model), torch.full((sum(sizes),), torch.nan)
    if numbered.keys() != trained.keys():
        raise SystemExit(f"{path}: it was exported by another version of this code or of PyTorch")
    for use, numbers in numbered.items():
        values[numbers.long()] = trained[use]
    # What is left has no effect on the output, and so was not exported.
    fill(values.nan_to_num())
    return network
