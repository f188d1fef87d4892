"""Deals rows to the training, validation and test parts, block by block and repeatably.

A row's part follows from a hash of its group, or else of its features, so that copies stay on one side.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from .._cells import text

TRAINING, VALIDATION, TEST = range(3)
# Each class brings about this many rows to the sample, however rare it is.
LEAST_PER_CLASS = 30
PILOT_ROWS = 20_000
# Rows that are alike this often in the pilot repeat by nature, and are not copies.
COMMON = 12


def _hashes(block: pa.Table, columns: list[str]) -> NDArray[np.uint64]:
    """A column must hash alike in every block, whether or not it has gaps there."""

    def comparable(values: pa.ChunkedArray) -> Any:
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            return values.cast(pa.float64(), safe=False).to_numpy()
        items = values.to_numpy() if isinstance(values.type, pa.BaseExtensionType) else values.to_pylist()
        return [item.tobytes().hex() if isinstance(item, np.ndarray) else repr(item) for item in items]

    if not columns or not len(block):
        return np.zeros(len(block), np.uint64)
    frame = pd.DataFrame({place: comparable(block[name]) for place, name in enumerate(columns)})
    return np.asarray(pd.util.hash_pandas_object(frame, index=False))


@dataclass
class Splitter:
    target: str
    keys: list[str]
    """The columns whose values keep rows together."""
    seed: int
    held_out: float = 0.0
    """The share of rows in each held-out part."""
    thinning: float = 1.0
    """The share of those that is used."""
    common: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))
    sampling: dict[str, float] = field(default_factory=dict)
    """For each class, the share of its training rows that goes into the sample."""

    def _chances(self, block: pa.Table, number: int, purpose: int) -> NDArray[np.float64]:
        return np.random.default_rng([self.seed, number, purpose]).random(len(block))

    def _labels(self, block: pa.Table) -> tuple[NDArray[np.intp], list[str]]:
        codes, values = pd.factorize(block[self.target].to_pandas(), use_na_sentinel=False)
        return codes, [text(value) for value in values]

    def pilot(self, block: pa.Table, number: int, share: float) -> tuple[Counter[str], Counter[int]]:
        """The rows of each class, and the keys of a share of the rows."""
        codes, labels = self._labels(block)
        if len(labels) > 2000:
            raise ValueError(f"the target {self.target!r} takes too many values, like a measurement or an identifier")
        keys = _hashes(block.filter(self._chances(block, number, 0) < share), self.keys)
        return Counter(dict(zip(labels, np.bincount(codes).tolist(), strict=True))), Counter(keys.tolist())

    def parts(self, block: pa.Table, number: int) -> NDArray[np.intp]:
        if not self.held_out:
            return np.full(len(block), TRAINING)
        keys = _hashes(block, self.keys)
        draws = pd.util.hash_array(keys + np.uint64(self.seed)) / 2.0**64
        draws = np.where(np.isin(keys, self.common), self._chances(block, number, 1), draws)
        return np.select([draws < self.held_out, draws < 2 * self.held_out], [TEST, VALIDATION], TRAINING)

    def training(self, block: pa.Table, number: int) -> pa.Table:
        return block.filter(self.parts(block, number) == TRAINING)

    def samples(self, block: pa.Table, number: int) -> list[pa.Table]:
        """What goes to the driver of each part."""
        (codes, labels), parts = self._labels(block), self.parts(block, number)
        shares = np.where(
            parts == TRAINING, np.array([self.sampling.get(label, 1.0) for label in labels])[codes], self.thinning
        )
        is_taken = self._chances(block, number, 2) < shares
        return [block.filter(is_taken & (parts == part)) for part in (TRAINING, VALIDATION, TEST)]
