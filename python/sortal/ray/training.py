"""Exact training from sums over blocks. Ray schedules the tasks, and runs again those of a worker that is lost."""

from collections import Counter
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import ray
from ray.data import Dataset

from .. import _native, _options
from .._model import Model
from .._results import warn
from . import blocks
from .split import COMMON, LEAST_PER_CLASS, PILOT_ROWS, Splitter

# How many results one task joins.
_FAN_IN = 16


@ray.remote
def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _joined(join: Callable[..., Any], results: list[Any]) -> Any:
    """Joins the results on the workers, in a fixed order, so that only one reaches the driver."""
    while len(results) > 1:
        results = [_call.remote(join, *results[first : first + _FAN_IN]) for first in range(0, len(results), _FAN_IN)]
    return ray.get(results[0])


def _merge_answers(*answers: bytes | None) -> bytes | None:
    given = [answer for answer in answers if answer is not None]
    return _native.merge(given) if given else None


def _add_counts(*pilots: tuple[Counter[str], Counter[int]]) -> list[Counter[Any]]:
    return [sum(counts, Counter()) for counts in zip(*pilots, strict=True)]


def _concatenate(*samples: list[pa.Table]) -> list[pa.Table]:
    return [
        pa.concat_tables(parts, promote_options="permissive").combine_chunks() for parts in zip(*samples, strict=True)
    ]


def _answer(question: bytes, encoded: bytes | None) -> bytes | None:
    return None if encoded is None else _native.answer(question, encoded)


class _Job:
    """What a worker does with a block."""

    def __init__(self, splitter: Splitter, pictures: str | None, roles: dict[str, str], options: str) -> None:
        self.splitter, self.pictures, self.roles, self.options = splitter, pictures, roles, options

    def process(self, step: str, worker: bytes, block: pa.Table, number: int) -> bytes | None:
        rows = self.splitter.training(block, number)
        if not len(rows):
            return None
        return _native.Worker(worker).process(step, blocks.labelled(rows, self.pictures, self.roles), self.options)


class _Cluster:
    """The driver's end: what the compiled part calls to reach all rows."""

    def __init__(self, job: _Job, references: list[Any]) -> None:
        self._job, self._blocks, self._encoded = job, references, list[Any]()

    def _each(self, step: str, worker: bytes) -> list[Any]:
        stored = ray.put(worker)
        return [_call.remote(self._job.process, step, stored, block, at) for at, block in enumerate(self._blocks)]

    def survey(self, worker: bytes) -> bytes:
        return bytes(_joined(_merge_answers, self._each("survey", worker)))

    def encode(self, worker: bytes) -> None:
        self._encoded = self._each("encode", worker)

    def ask(self, question: bytes) -> bytes:
        stored = ray.put(question)
        return bytes(_joined(_merge_answers, [_call.remote(_answer, stored, block) for block in self._encoded]))


def _blocks(dataset: Dataset) -> tuple[list[Any], int]:
    stored = dataset.materialize()
    if not stored.count():
        raise ValueError("the data set has no rows")
    return stored.to_arrow_refs(), stored.count()


def _samples(splitter: Splitter, references: list[Any]) -> list[pa.Table]:
    def of_block(block: pa.Table, number: int) -> list[pa.Table]:
        return splitter.samples(block, number) if len(block) else [block] * 3

    return list(_joined(_concatenate, [_call.remote(of_block, block, at) for at, block in enumerate(references)]))


def _thinned(dataset: Dataset, target: str, limit: int, seed: int) -> pa.Table:
    """At most about `limit` rows of a held-out part that was given."""
    (references, rows), splitter = _blocks(dataset), Splitter(target, [], seed)
    splitter.sampling = dict.fromkeys(_pilot(splitter, references, 0)[0], limit / rows)
    return _samples(splitter, references)[0]


def _pilot(splitter: Splitter, references: list[Any], share: float) -> list[Counter[Any]]:
    def of_block(block: pa.Table, number: int) -> tuple[Counter[str], Counter[int]]:
        return splitter.pilot(block, number, share) if len(block) else (Counter(), Counter())

    return list(_joined(_add_counts, [_call.remote(of_block, block, at) for at, block in enumerate(references)]))


def train(
    dataset: Dataset,
    *,
    pictures: str | None = None,
    validation: Dataset | None = None,
    test: Dataset | None = None,
    sample_size: int | None = None,
    **options: Unpack[_options.Training],
) -> Model:
    """Trains `logistic` (the default), `lda`, `qda` or a naive Bayes on all rows, and gives an ordinary model.

    The driver holds only a sample of about `sample_size` rows (50,000, or 2,000 pictures), on which settings that are
    not `set` are tuned, and 40% as many each to calibrate and to test on. Those two parts are set aside from the data
    set, unless `validation` and `test` are both given. `pictures` names a column of paths, bytes of files or arrays.
    The other options are those of `sortal.train`.
    """
    given: dict[str, Any] = {"model": "logistic"} | _options.checked(options, _options.Training)
    roles: dict[str, str] = {role: given[role] for role in ("target", "weight", "group") if role in given}
    columns = dataset.columns() or []
    for role in ["target", *roles]:
        if roles.get(role) not in columns:
            raise ValueError(f"{role} must name one of the columns {', '.join(columns)}")
    if (validation is None) != (test is None) or "test_size" in given:
        raise ValueError("give both validation and test or neither, and size the held-out parts with sample_size")
    sample_size = sample_size or (2000 if pictures else 50_000)
    held_out_size, seed = 2 * sample_size // 5, given.get("seed", 0)
    ignored = given.get("ignore", [])
    left_out = {*roles.values(), *(ignored.split(",") if isinstance(ignored, str) else ignored)}
    keys = (
        [roles["group"]]
        if "group" in roles
        else [pictures]
        if pictures
        else [name for name in columns if name not in left_out]
    )
    (references, rows), splitter = _blocks(dataset), Splitter(roles["target"], keys, seed)
    sizes, patterns = _pilot(splitter, references, PILOT_ROWS / rows)
    splitter.sampling = {label: max(sample_size / rows, LEAST_PER_CLASS / size) for label, size in sizes.items()}
    if validation is None:
        # Few groups would leave a small share empty, so a tenth is held out and then thinned.
        splitter.held_out = 0.1 if "group" in roles else min(0.1, held_out_size / rows)
        splitter.thinning = held_out_size / (splitter.held_out * rows)
        if "group" not in roles:
            splitter.common = np.array([key for key, count in patterns.items() if count > COMMON], np.uint64)
    samples = _samples(splitter, references)
    if validation is not None and test is not None:
        samples[1:] = [_thinned(part, roles["target"], held_out_size, seed) for part in (validation, test)]
    if not all(map(len, samples)):
        raise ValueError("there are too few rows or groups to set some aside; use sortal.train")

    if pictures:
        given = {name: value for name, value in given.items() if name not in roles}
    spelling = {name: given[name] for name in ("decimal", "dates") if name in given}
    cluster = _Cluster(_Job(splitter, pictures, roles, _options.encoded(spelling | {"quiet": True})), references)
    sources = tuple(blocks.labelled(sample, pictures, roles) for sample in samples)
    native, outcome = _native.train_on(cluster, sources, _options.encoded(given))
    warn(outcome.notices())
    return Model(native, outcome)
