"""ONNX Runtime alone."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def load(path: Path, threads: int = 1) -> Callable[[Floats], Floats]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda features: np.asarray(session.run(None, {"features": features})[0])


def rate(work: Callable[[], object], seconds: float) -> float:
    """Calls a second, after one to warm up."""
    work()
    calls, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        work()
        calls += 1
    return calls / (time.perf_counter() - start)


def windows_per_second(path: Path, batch: int, seconds: float) -> float:
    embed, features = load(path), np.random.default_rng(1).uniform(0, 0.2, (batch, 50, 5)).astype(np.float32)
    features[..., 4] = 1 / 255
    return batch * rate(lambda: embed(features), seconds)
