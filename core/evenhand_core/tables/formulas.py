"""Finds the formulas that a program wrote into an Excel workbook and no spreadsheet has calculated.

The library that reads workbooks gives such a cell as empty, so it would pass for a missing value.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

_FORMULA_TAG = re.compile(rb"<(?:\w+:)?f[ >/]")
_ADDRESS = re.compile(r"([A-Z]+)(\d+)")


def uncalculated_cells(file: io.BufferedReader, sheet: str) -> Iterator[tuple[int, int]]:
    """The row and column, from 0, of each formula on `sheet` that has no stored value."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        content = archive.read(_member_of(archive, sheet))
    if not _FORMULA_TAG.search(content):
        return
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if element.tag.endswith("}row"):
            for cell in element:
                if _lacks_value(cell) and (address := _ADDRESS.fullmatch(cell.get("r", ""))):
                    letters = enumerate(reversed(address[1]))
                    yield int(address[2]) - 1, sum((ord(it) - 64) * 26**place for place, it in letters) - 1
            element.clear()


def _lacks_value(cell: ElementTree.Element) -> bool:
    value = cell.findtext("{*}v")
    is_empty_text = value == "" and cell.get("t") == "str"  # What a formula such as ="" gives.
    return cell.find("{*}f") is not None and not value and not is_empty_text


def _member_of(archive: zipfile.ZipFile, sheet: str) -> str:
    """The archive's member that holds a sheet."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    entry = next(it for it in sheets if it.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(it.attrib["Target"] for it in links if it.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"
