"""TypeFormer (Stragapede and others, 2022): windows of five features in, embeddings out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .blocks import AttentionLSTMLayer, BlockRecurrentLayer, Convolution, GaussianRangeEncoding
from .presets import Shape

FEATURES = 5
LATENCIES = 4
KEY_SCALE = 255
CLASS_SLOTS = 13  # Twelve classes and padding.
CONFIDENT_KEYS = 16


def compress(features: Tensor) -> Tensor:
    """Makes latencies linear near zero and logarithmic in pauses, with about unit spread."""
    return torch.cat([torch.asinh(features[..., :LATENCIES] * 25) - 1.5, features[..., LATENCIES:]], dim=-1)


class GatedStem(nn.Module):
    """Reads each key's timing in the light of which key it is and which came before."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.slots = CLASS_SLOTS if shape.alphabet == "classes" else KEY_SCALE + 1
        self.timing = nn.Sequential(nn.Linear(FEATURES, 32), nn.Tanh(), nn.Linear(32, shape.width))
        self.gates = nn.ModuleList(nn.Embedding(self.slots, shape.width) for _ in range(2))
        self.offset = nn.Embedding(self.slots, shape.width)
        with torch.no_grad():
            for name, table in self.named_parameters():
                if name.startswith(("gates", "offset")):
                    table.mul_(0.3).add_(name.startswith("gates"))
        self.context = Convolution(shape.width, shape.width, 3)
        self.norm = nn.LayerNorm(shape.width)

    def forward(self, compressed: Tensor) -> Tensor:
        keys = (compressed[..., LATENCIES] * KEY_SCALE + 0.5).long()
        previous = functional.pad(keys, (1, 0))[:, :-1]
        gated = self.timing(compressed) * self.gates[0](keys) * self.gates[1](previous) + self.offset(keys)
        normed: Tensor = self.norm(gated + self.context(gated))
        return normed


def convolution_head(inputs: int, units: int, shape: Shape) -> nn.Sequential:
    head = nn.Sequential()
    for kernel in shape.head_kernels:
        head.extend([Convolution(inputs, units, kernel), nn.Dropout(shape.head_dropout)])
        inputs = units
    return head


class TemporalBranch(nn.Module):
    """Attends across keys."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            GatedStem(shape) if shape.stem == "gated" else nn.Linear(FEATURES, shape.width),
            GaussianRangeEncoding(shape.length, shape.width, shape.gaussians),
            *(AttentionLSTMLayer(shape.width, shape.heads, shape) for _ in range(shape.layers_before)),
            *(BlockRecurrentLayer(shape) for _ in range(shape.recurrent_layers)),
            *(AttentionLSTMLayer(shape.width, shape.heads, shape) for _ in range(shape.layers_after)),
        )
        self.head = convolution_head(shape.width, shape.head_units, shape)

    def forward(self, features: Tensor) -> Tensor:
        per_key: Tensor = self.head(self.layers(features))
        return per_key


class ChannelBranch(nn.Module):
    """Attends across the five features, each seen as one vector over the window."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.encoding = GaussianRangeEncoding(FEATURES, shape.length, shape.gaussians)
        self.layers = nn.Sequential(
            *(AttentionLSTMLayer(shape.length, shape.channel_heads, shape) for _ in range(shape.channel_layers))
        )
        self.norm = nn.LayerNorm(shape.length)
        self.head = convolution_head(FEATURES, shape.channel_head_units, shape)

    def forward(self, features: Tensor) -> Tensor:
        channels = self.encoding(features.transpose(1, 2))
        per_key: Tensor = self.head(self.norm(channels + self.layers(channels)).transpose(1, 2))
        return per_key


class TypeFormer(nn.Module):
    """Both branches, pooled over the window and projected to the embedding."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.branches = nn.ModuleList()
        pooled = 0
        if shape.temporal_branch:
            self.branches.append(TemporalBranch(shape))
            pooled += shape.head_units
        if shape.channel_branch:
            self.branches.append(ChannelBranch(shape))
            pooled += shape.channel_head_units
        self.projection = (
            nn.Sequential(nn.Linear(pooled, shape.embedding), nn.Sigmoid())
            if shape.output == "sigmoid"
            else nn.Sequential(
                nn.BatchNorm1d(pooled), nn.Linear(pooled, 192), nn.ReLU(), nn.Linear(192, shape.embedding)
            )
        )

    def forward(self, features: Tensor) -> Tensor:
        inputs = compress(features) if self.shape.stem == "gated" else features
        per_key = [branch(inputs) for branch in self.branches]
        embedding: Tensor
        if self.shape.output == "sigmoid":
            embedding = self.projection(torch.cat([keys.amax(dim=1) for keys in per_key], dim=-1))
            return embedding
        present = (features[..., LATENCIES:] * KEY_SCALE).clamp(0, 1).transpose(1, 2)
        count = present.sum(dim=2).clamp(1, self.shape.length)
        embedding = self.projection(torch.cat([(present @ keys)[:, 0] for keys in per_key], dim=-1) / count).float()
        # A window of a few keys is mostly noise: shortening it keeps it from swaying a mean.
        length = (count / CONFIDENT_KEYS).clamp(0, 1)
        return embedding * (length / ((embedding * embedding).sum(dim=-1, keepdim=True) + 1e-12).sqrt())
