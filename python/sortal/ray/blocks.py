"""One block of a data set, as the input of Sortal."""

from typing import Any

import pyarrow as pa

from .._inputs import Source, rows, source


def pictures(block: pa.Table, column: str) -> list[Any]:
    """The paths, bytes of files or arrays in a column."""
    values = block[column]
    if isinstance(values.type, pa.BaseExtensionType):
        return [array for chunk in values.chunks for array in chunk.to_numpy(zero_copy_only=False)]
    return list(values.to_pylist())


def inputs(block: pa.Table, picture_column: str | None) -> Source:
    return rows(plain(block)) if picture_column is None else rows(pictures(block, picture_column), takes_pictures=True)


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
