"""Embedding, prediction and exact training on a Ray cluster, for data that one machine cannot hold."""

from importlib.util import find_spec

if find_spec("ray") is None or find_spec("pyarrow") is None:
    raise ImportError("sortal.ray needs Ray Data: pip install 'sortal[ray]'", name="ray")

from .mapping import embed, predict
from .training import train

__all__ = ["embed", "predict", "train"]
