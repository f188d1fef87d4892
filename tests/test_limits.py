"""What lies past a limit is refused, in little memory and processor time."""

import gzip
import io
import resource
import struct
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import blobs, save


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))


def workbook(rows, padding=0):
    """A workbook with this XML for its rows, followed by spaces."""
    plain, packed = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(plain)
    with zipfile.ZipFile(plain) as parts, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as book:
        for name in parts.namelist():
            sheet = f"<worksheet><sheetData>{rows}</sheetData></worksheet>".encode()
            book.writestr(name, sheet + b" " * padding if name.endswith("sheet1.xml") else parts.read(name))
    return packed.getvalue()


def parquet(table, times=1):
    buffer = io.BytesIO()
    with pq.ParquetWriter(buffer, table.schema, compression="zstd", dictionary_pagesize_limit=2**25) as writer:
        for _ in range(times):
            writer.write_table(table)
    return buffer.getvalue()


def shared_text():
    text = pa.DictionaryArray.from_arrays(np.zeros(4000, np.int8), ["x" * 15_000_000])
    return parquet(pa.table({"text": text, "y": np.arange(4000) % 2}))


def repeating_spreadsheet():
    cell = '<table:table-cell table:number-columns-repeated="5000" office:value-type="float" office:value="1"/>'
    row = f'<table:table-row table:number-rows-repeated="19000">{cell}</table:table-row>'
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("content.xml", f'<table:table table:name="rows">{row}</table:table>')
    return packed.getvalue()


def lying_workbook():
    book = bytearray(workbook("", padding=10**8))
    entry = book.rindex(b"xl/worksheets/sheet1.xml") - 46
    book[entry + 24 : entry + 28] = struct.pack("<I", 100)
    return book


PAST_LIMITS = {
    "long cell": (lambda: b"x,y\n" + b"a" * 2**25 + b",b\n", "limit of 16 MiB"),
    "long line of JSON": (lambda: b'{"x": "' + b"a" * 2**25, "limit of 16 MiB"),
    "long line of LIBSVM": (lambda: b"1 " + b"1:1 " * 2**23, "limit of 16 MiB"),
    "columns": (lambda: b",".join(b"c%d" % at for at in range(200_001)) + b",y\n", "limit is 200,000"),
    "columns of JSON": (lambda: b'{"x": [' + b"1," * 300_000 + b"1]}", "limit is 200,000"),
    "classes": (lambda: b"x,y\n" + b"".join(b"%d,c%d\n" % (at % 7, at // 3) for at in range(9000)), "limit is 2000"),
    "depth of JSON": (lambda: b'{"x":' * 100_000, "deeper than the limit"),
    "a new key on each line": (lambda: b"".join(b'{"k%d": 1}\n' % at for at in range(100_000)), "unfolds to more"),
    "a long key over many": (lambda: b'{"' + b"k" * 10**6 + b'": [' + b"1," * 10**5 + b"1]}", "unfolds to more"),
    "gzipped table": (lambda: gzip.compress(b"x,y\n" + (b"a" * 9999 + b",b\n") * 30_000), "unfolds to more"),
    "gzipped short rows": (lambda: gzip.compress(b"x,y\n" + b"0,a\n" * 10**8), "unfolds to more"),
    "repeated cells of ODS": (repeating_spreadsheet, "unfolds to more"),
    "gzipped array": (lambda: gzip.compress(b"\0\0\x08\x03" + struct.pack(">3I", 10**6, 999, 999)), "16 GiB"),
    "padded workbook": (lambda: workbook("", padding=3 * 10**8), "unfolds to more"),
    "workbook that hides its size": (lying_workbook, "damaged"),
    "far cells": (
        lambda: workbook("".join(f'<c r="A{at}"><v>1</v></c><c r="XFD{at}"><v>1</v></c>' for at in range(1, 50_000))),
        "unfolds to more",
    ),
    "Parquet of gaps": (lambda: parquet(pa.table({"y": pa.nulls(2**26)}), times=33), "16 GiB"),
    "Parquet of one long text": (shared_text, "limit"),
}


@pytest.mark.parametrize("case", PAST_LIMITS)
def test_it_is_refused(sortal, case):
    contents, message = PAST_LIMITS[case]
    Path("data").write_bytes(contents())
    printed = sortal.fails("train", "data", "--target", "y", "--threads", 2, preexec_fn=capped)
    Path("data").unlink()
    assert message in printed and "help:" in printed


@pytest.mark.parametrize("rows", [2**23, 2**17 * 3])
def test_memory_that_cannot_be_had_is_an_error(sortal, rows):
    """The smaller array fits, and what is made of it does not."""
    np.lib.format.open_memmap("huge.npy", "w+", np.float32, (rows, 256))
    np.save("labels.npy", np.arange(rows) % 2)
    printed = sortal.fails("train", "huge.npy", "--labels", "labels.npy", "--threads", 2, preexec_fn=capped)
    assert "memory" in printed and "help:" in printed


def test_an_endless_input_is_refused(sortal):
    assert "NUL bytes" in sortal.fails("train", "/dev/zero", preexec_fn=capped)
    assert "not a Sortal model" in sortal.fails("inspect", "/dev/zero", preexec_fn=capped)


def test_just_below_the_limits_is_read(sortal):
    table = blobs(40).assign(note=[f"some words on row {at}" for at in range(40)])
    table.loc[0, "note"] = "word " * 3_000_000
    sortal("train", save(table), "--target", "y", "--model", "logistic", "--threads", 2, preexec_fn=capped)
    assert len(sortal.predict("train.csv", "--threads", 2, preexec_fn=capped)) == 40
