"""Excel workbooks. A sheet's cells become delimited text, so that titles and empty rows are read as they are there.

It is read with openpyxl, which streams: readers that hold a sheet whole run out of memory on one far cell.
"""

import csv
import datetime
import io
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from ...runtime import progress
from ...runtime.errors import FairrecError
from ...runtime.limits import require_unpackable
from ..columns import Wanted
from ..header import OPENING_LINES, find_header
from ..table import Table
from ..unpack import InputFile
from . import text

_MAX_ROWS = 1 << 20
"""As in Excel."""


def read(file: InputFile, wanted: Wanted) -> Iterator[Table]:
    import openpyxl

    content = io.BytesIO(file.read())
    try:
        require_unpackable(sum(member.file_size for member in zipfile.ZipFile(content).infolist()), file.name)
        with warnings.catch_warnings(action="ignore"):  # they are about styles and extensions, which are not read
            workbook = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
            sheet = _choose_sheet(workbook, file.name, wanted)
            lines = _as_lines(list(_rows(sheet, file.name)), file.name)
    except (FairrecError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise FairrecError(f"Cannot read {file.name} as an xlsx workbook: {error}. Save it as xlsx or CSV.") from error
    layout = replace(wanted.layout, encoding="utf-8", separator=",")
    tables = text.read_blocks(iter([lines]), file.name, "", replace(wanted, layout=layout))
    return (replace(table, spreadsheet=True) for table in tables)


def _choose_sheet(workbook: Any, name: str, wanted: Wanted) -> Any:
    """Return the one visible sheet that has a header that we know, or else the one that has any cells."""
    visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    openings = {sheet: [",".join(row) for row in islice(_rows(sheet, name), OPENING_LINES)] for sheet in visible}
    filled = [sheet for sheet, lines in openings.items() if any(lines)]
    sheets = [sheet for sheet in filled if find_header(openings[sheet], wanted) is not None] or filled
    if not sheets:
        raise FairrecError(f"{name} is empty. Check that it is the right file.")
    if len(sheets) > 1:
        titles = " and ".join(repr(sheet.title) for sheet in sheets)
        raise FairrecError(f"{name} has the sheets {titles}, and either could be meant. Save one on its own.")
    if len(filled) > 1:
        progress.note(f"Read the sheet {sheets[0].title!r} of {name}.")
    return sheets[0]


def _rows(sheet: Any, name: str) -> Iterator[list[str]]:
    """Yield each row as text, up to its last cell with a value."""
    sheet.reset_dimensions()  # what a file says of its size may be wrong
    size = checked = 0
    for number, cells in enumerate(sheet.iter_rows(values_only=True)):
        if number == _MAX_ROWS:
            raise FairrecError(f"{name} is past the limit of {_MAX_ROWS:,} rows a sheet. Save it as CSV or Parquet.")
        row = list(map(_as_text, cells))
        while row and not row[-1]:
            row.pop()
        size += 8 * len(cells) + sum(map(len, row))
        if size > 2 * checked:  # asking how much memory there is takes far longer than a row
            require_unpackable(checked := size, name)
        yield row


def _as_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell)


def _as_lines(rows: list[list[str]], name: str) -> bytes:
    width = max(map(len, rows))
    require_unpackable(sum(width + sum(map(len, row)) for row in rows if row), name)
    lines = io.StringIO()
    csv.writer(lines).writerows(row + [""] * (width - len(row)) if row else [] for row in rows)
    return lines.getvalue().encode()
