"""One block of a data set, as the input of Sortal."""

from typing import Any

import numpy as np
import pyarrow as pa
from ray.data import Dataset

from .._inputs import Source, needs_range, rows, source


def pictures(block: pa.Table, column: str) -> list[Any]:
    """The paths, bytes of files or arrays in a column."""
    values = block[column]
    if isinstance(values.type, pa.FixedShapeTensorType):
        return [array for chunk in values.chunks if len(chunk) for array in chunk.to_numpy_ndarray()]
    if isinstance(values.type, pa.BaseExtensionType):
        return [array for chunk in values.chunks for array in chunk.to_numpy(zero_copy_only=False)]
    return [item["bytes"] or item["path"] if isinstance(item, dict) else item for item in values.to_pylist()]


def texts(block: pa.Table, column: str) -> Source:
    return Source("texts", [text or "" for text in block[column].to_pylist()])


def extremes(dataset: Dataset, column: str | None) -> list[float]:
    """The least and the greatest value of pictures whose black and white follow from those; otherwise none."""

    def of_block(block: pa.Table) -> pa.Table:
        values = np.concatenate([np.ravel(picture) for picture in pictures(block, str(column))])
        finite = values[np.isfinite(values)]
        return pa.table({"low": [float(finite.min(initial=0))], "high": [float(finite.max(initial=0))]})

    kind = column and dict(zip(dataset.schema().names, dataset.schema().types, strict=True)).get(column)
    if not isinstance(kind, pa.BaseExtensionType | pa.ListType | pa.LargeListType):
        return []
    first = pictures(dataset.take_batch(1, batch_format="pyarrow"), str(column))[0]
    if not needs_range(first):
        return []
    ends = dataset.map_batches(of_block, batch_format="pyarrow", batch_size=256).to_pandas()
    return [ends["low"].min(), ends["high"].max()]


def inputs(block: pa.Table, picture_column: str | None, ends: list[float]) -> Source:
    """With `ends`, one more picture follows that holds them, so that every block is ranged as the whole would be."""
    if picture_column is None:
        return rows(plain(block))
    own = pictures(block, picture_column)
    extra = [np.resize(np.array(ends, np.asarray(own[0]).dtype), np.shape(own[0]))] if ends else []
    return rows(own + extra, takes_pictures=True)


def plain(block: pa.Table) -> pa.Table:
    """Ray's tensors become the lists that store them."""
    for place, field in enumerate(block.schema):
        if isinstance(field.type, pa.BaseExtensionType):
            storage = pa.chunked_array([chunk.storage for chunk in block[place].chunks], field.type.storage_type)
            block = block.set_column(place, field.name, storage)
    return block


def labelled(block: pa.Table, picture_column: str | None, roles: dict[str, str]) -> Source:
    """`roles` names the columns of the target, the weight and the group."""
    if picture_column is None:
        return rows(plain(block))
    apart = {role: block[name].to_pylist() for role, name in roles.items()}
    return source(pictures(block, picture_column), apart.pop("target"), apart, takes_pictures=True)
