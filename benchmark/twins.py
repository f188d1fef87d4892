"""PyTorch's equal of a network in a model file, for the tests and the benchmark to compare with."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmark.harness import stored_heads, stored_model

ACTIVATIONS = {"identity": lambda x: x, "relu": functional.relu, "gelu": functional.gelu, "tanh": torch.tanh}


class Twin(nn.Module):
    """Takes inputs × height × width × channels, or inputs × features, and gives the first head's scores."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        manifest, self.tensors = stored_model(path)
        self.weights = nn.ParameterDict()
        head = stored_heads(manifest)["classifiers"][0]["model"]["linear"]
        self.tensors |= {"head": self.tensors[head["weights"]].T, "intercepts": head["intercepts"]}
        self.layers = [
            *self._body(manifest),
            {"linear": {"weight": "head", "bias": "intercepts", "activation": "identity"}},
        ]
        self._register(self.layers)

    def _body(self, manifest: Mapping[str, Any]) -> list[Any]:
        if hidden := stored_heads(manifest)["hidden"]:
            return [{"flatten": {}}, *hidden["layers"]]
        [(kind, settings)] = manifest["extractor"]["featurisers"][0]["pictures"]["maps"][0].items()
        if kind == "pixels":
            return [{"flatten": {}}]
        network = settings["network"]
        if kind == "learned":
            self.input = [*network["input"].values()]
            return list(network["layers"])
        self.input = [network["side"], network["side"], 3]
        first = {"standardise": {"mean": network["mean"], "deviation": network["std"]}}
        return [first, *network["layers"], {"unit-length": {}}]

    def _register(self, part: Any) -> None:
        if isinstance(part, str) and part in self.tensors:
            self.weights[part.replace(".", "")] = nn.Parameter(torch.tensor(self.tensors[part], dtype=torch.float32))
        for item in part.values() if isinstance(part, dict) else part if isinstance(part, list) else []:
            self._register(item)

    def forward(self, x: Tensor) -> Tensor:
        scores = self._through(self.layers, x if x.ndim == 4 else x[:, None, None]).flatten(1)
        return scores if scores.shape[1] > 1 else functional.pad(scores, (1, 0))

    def _through(self, layers: list[Any], x: Tensor) -> Tensor:
        for layer in layers:
            [(kind, settings)] = layer.items()
            own = settings | settings.get("linear", {}) | settings.get("window", {})
            x = ACTIVATIONS[own.get("activation", "identity")](self._apply_layer(kind, own, x))
        return x

    def _apply_layer(self, kind: str, own: Mapping[str, Any], x: Tensor) -> Tensor:
        def weight(name: str) -> Tensor:
            return self.weights[own[name].replace(".", "")]

        planar, tokens = x.permute(0, 3, 1, 2), x.flatten(1, 2)[:, :, None]
        match kind:
            case "linear":
                return functional.linear(x, weight("weight"), weight("bias"))
            case "convolution":
                kernel = weight("weight").unflatten(1, (own["size"], own["size"], -1)).permute(0, 3, 1, 2)
                return functional.conv2d(planar, kernel, weight("bias"), own["stride"], own["padding"]).permute(
                    0, 2, 3, 1
                )
            case "max-pool":
                return functional.max_pool2d(planar, own["size"], own["stride"], own["padding"]).permute(0, 2, 3, 1)
            case "group-norm":
                return functional.group_norm(planar, own["groups"], weight("scale"), weight("shift")).permute(
                    0, 2, 3, 1
                )
            case "layer-norm":
                return functional.layer_norm(x, x.shape[3:], weight("scale"), weight("shift"), own["epsilon"])
            case "attention":
                query, key, value = x[:, :, 0].unflatten(2, (3, own["heads"], -1)).permute(2, 0, 3, 1, 4)
                mixed = functional.scaled_dot_product_attention(query, key, value, scale=1)
                return mixed.transpose(1, 2).flatten(2)[:, :, None]
            case "tokens":
                return torch.cat([weight("class").expand(len(x), 1, 1, -1), tokens], 1) + weight("positions")[:, None]
            case "residual":
                return self._through(own["body"], x) + self._through(own["shortcut"], x)
            case "mean-pool":
                return tokens.mean(1, keepdim=True)
            case "class-and-mean":
                return torch.cat([tokens[:, :1], tokens[:, 1:].mean(1, keepdim=True)], 3)
            case "flatten":
                return x.flatten(1)[:, None, None]
            case "dropout":
                return functional.dropout(x, own["rate"], self.training)
            case "standardise":
                return (x - torch.tensor(own["mean"])) / torch.tensor(own["deviation"])
            case "unit-length":
                return functional.normalize(x, dim=3)
        raise ValueError(f"there is no layer called {kind}")
