"""Excel workbooks. A sheet's cells become delimited text, so that titles and empty rows are read as they are there.

It is read with openpyxl, which streams: readers that hold a sheet whole run out of memory on one far cell.
"""

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import Any

from ..runtime import notices
from ..runtime.errors import FairrecError
from ..runtime.limits import require_unpackable
from .columns import TableSpec
from .delimited import csv_row
from .header import HEAD_LINES, find_header
from .table import Table
from .text import read_blocks
from .unpack import InputFile, within_limit

_MAX_ROWS = 1 << 20
"""As in Excel."""


def read_excel(file: InputFile, spec: TableSpec) -> Iterator[Table]:
    import openpyxl

    content = io.BytesIO(file.read())
    try:
        require_unpackable(sum(member.file_size for member in zipfile.ZipFile(content).infolist()), file.name)
        with warnings.catch_warnings(action="ignore"):  # they are about styles and extensions, which are not read
            workbook = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
            sheet = _choose_sheet(workbook, file.name, spec)
            lines = _as_csv(sheet, file.name)
    except (FairrecError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise FairrecError(f"Cannot read {file.name} as an xlsx workbook: {error}. Save it as xlsx or CSV.") from error
    layout = replace(spec.layout, encoding="utf-8", separator=",")
    tables = read_blocks(iter([lines]), file.name, "", replace(spec, layout=layout))
    return (replace(table, spreadsheet=True) for table in tables)


def _choose_sheet(workbook: Any, name: str, spec: TableSpec) -> Any:
    """Return the one visible sheet that has a header that we know, or else the one that has any cells."""
    visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    heads = {
        sheet: list(within_limit(map(",".join, islice(_rows(sheet, name), HEAD_LINES)), name)) for sheet in visible
    }
    filled = [sheet for sheet, lines in heads.items() if any(lines)]
    sheets = [sheet for sheet in filled if find_header(heads[sheet], spec) is not None] or filled
    if not sheets:
        raise FairrecError(f"{name} is empty. Check that it is the right file.")
    if len(sheets) > 1:
        titles = " and ".join(repr(sheet.title) for sheet in sheets)
        raise FairrecError(f"{name} has the sheets {titles}, and either could be meant. Save one on its own.")
    if len(filled) > 1:
        notices.note("sheet-chosen", f"Read the sheet {sheets[0].title!r} of {name}.")
    return sheets[0]


def _rows(sheet: Any, name: str) -> Iterator[list[str]]:
    """Yield each row as text, up to its last cell with a value."""
    sheet.reset_dimensions()  # what a file says of its size may be wrong
    for number, cells in enumerate(sheet.iter_rows(values_only=True)):
        if number == _MAX_ROWS:
            raise FairrecError(f"{name} is past the limit of {_MAX_ROWS:,} rows a sheet. Save it as CSV or Parquet.")
        row = list(map(_as_text, cells))
        while row and not row[-1]:
            row.pop()
        yield row


def _as_text(cell: Any) -> str:
    if isinstance(cell, int | float) and abs(cell) >= 1e15:  # Excel keeps 15 digits, so this must not pass for an id
        return f"{Decimal(str(cell)):E}"
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell)


def _as_csv(sheet: Any, name: str) -> bytes:
    """Return a line for each row, with as many fields as the widest has."""
    lines, widths = [], []
    for row in within_limit(_rows(sheet, name), name, lambda row: len(row) + sum(map(len, row))):
        lines.append(csv_row(row, ",").encode())
        widths.append(len(row))
    widest = max(widths)
    padded = (line + b"," * (widest - width) if line else b"" for line, width in zip(lines, widths, strict=True))
    return b"\n".join(within_limit(padded, name))
