"""Writes a network as ONNX: standard operators, only the batch axis dynamic."""

import warnings
from pathlib import Path

import onnx
import torch
from torch.onnx.utils import register_custom_op_symbolic

from .network import FEATURES, TypeFormer

OPSET = 17


def export(network: TypeFormer, path: Path, provenance: dict[str, str]) -> None:
    register_custom_op_symbolic("aten::asinh", lambda graph, values: graph.op("Asinh", values), OPSET)
    with warnings.catch_warnings():
        # The tracer warns of each size that it fixes, which is the intent here. It is used
        # because it keeps LSTM and LayerNormalization whole and records no source paths.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            (torch.zeros(2, network.shape.length, FEATURES),),
            path,
            dynamo=False,
            opset_version=OPSET,
            input_names=["features"],
            output_names=["embedding"],
            dynamic_axes={"features": {0: "batch"}, "embedding": {0: "batch"}},
        )
    model = onnx.load(path)
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = network.shape.embedding
    onnx.helper.set_model_props(model, {"keyprint.alphabet": network.shape.alphabet} | provenance)
    onnx.checker.check_model(model)
    onnx.save(model, path)
