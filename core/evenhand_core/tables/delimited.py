"""CSV and its relatives, compressed or not, parsed by Arrow one block of whole rows at a time."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from evenhand_core.errors import InputError
from evenhand_core.tables import limits
from evenhand_core.tables.arrays import CODED_TEXT, Arrow
from evenhand_core.tables.header import SAMPLE_ROWS, count_hits, find_layout, usual_width
from evenhand_core.tables.quantities import Dialect
from evenhand_core.tables.text import FORMULA_START

BLOCK_BYTES = 4 * 2**20

SEPARATORS = "\t;|,"
GUARDED = f"^'('*{FORMULA_START})"


def read_delimited(
    file: io.BufferedReader, dialect: Dialect, expect: Sequence[str], keep_blank_rows: bool
) -> Iterator[list[tuple[str, Arrow]]]:
    """Blocks of (header, dictionary-encoded cells)."""
    name = dialect.file
    with decoded(file, dialect) as text:
        blocks = _blocks(text, name)
        first = next(blocks, "").removeprefix("\ufeff")
        if "\x00" in first[:4]:
            raise UnicodeError
        lines = list(
            itertools.islice(io.StringIO(first[: 2 * limits.MAX_ROW_BYTES], newline=""), 4 * SAMPLE_ROWS)
        )
        dialect.separator = _find_separator(lines, dialect.options.columns or expect)
        rows, ends = _sample(lines, dialect.separator)
        layout = find_layout(name, rows, dialect.options.columns, expect)
        dialect.sample = rows[layout.start :]
        names = [re.sub(GUARDED, r"\1", header) for header in layout.names]
        line = ends[layout.start - 1] if layout.start else 0
        spaced = f"{dialect.separator} " in lines[max(line - 1, 0)]
        body: Iterator[str] = itertools.chain([first[sum(map(len, lines[:line])) :]], blocks)
        empty_is_row = keep_blank_rows and len(names) == 1  # A single blank cell leaves an empty line.
        for block in _without_last_empty_lines(body) if empty_is_row else body:
            content = block.encode()
            if block and (empty_is_row or not block.isspace()):
                columns = _parse(content, len(names), dialect, line, empty_is_row)
                yield [(n, unwrapped(c, spaced)) for n, c in zip(names, columns, strict=True) if n]
            line += int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n"))) or block.count("\r")


@contextmanager
def decoded(file: io.BufferedReader, dialect: Dialect, errors: str = "strict") -> Iterator[IO[str]]:
    """Open a file's text, whatever its compression, with its line ends as they are."""
    with _decompressed(file, dialect.file) as stream:
        try:
            text = io.TextIOWrapper(stream, dialect.options.encoding or "utf-8", errors, newline="\n")
        except LookupError:
            raise InputError(f"--encoding {dialect.options.encoding} is not a known text encoding.") from None
        with text:
            yield text


def _decompressed(file: io.BufferedReader, name: str) -> IO[bytes]:
    magic = file.peek(10)[:10]
    if magic.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.open(file))
    if magic.startswith(b"BZh") and magic.endswith(b"1AY&SY"):
        return bz2.open(file)
    if magic.startswith(b"\xfd7zXZ"):
        return lzma.open(file)
    if magic.startswith(b"\x28\xb5\x2f\xfd"):
        return cast(IO[bytes], pa.CompressedInputStream(file, "zstd"))
    if magic.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(file)
        members = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
        if len(members) != 1:
            raise InputError(
                f"{name} is an archive that does not hold exactly one file. Unpack the table first."
            )
        limits.require_within(limits.MAX_TEXT_BYTES, members[0].file_size, name, "bytes")
        return archive.open(members[0])
    return file


def _blocks(text: IO[str], name: str) -> Iterator[str]:
    """The text in pieces that end where a row ends."""
    rest, total = "", 0
    while piece := text.read(BLOCK_BYTES):
        total += len(piece)
        limits.require_within(limits.MAX_TEXT_BYTES, total, name, "bytes")
        block = rest + piece
        if len(piece) < BLOCK_BYTES:
            rest = block
            break
        end = _last_row_end(block)
        rest = block[end:]
        limits.require_within(limits.MAX_ROW_BYTES, len(rest), name, "bytes in a row")
        if end:
            yield block[:end]
    yield rest


def _without_last_empty_lines(blocks: Iterator[str]) -> Iterator[str]:
    """The same rows, but for the empty lines that no other line follows."""
    held = ""
    for block in blocks:
        filled = block.rstrip("\r\n")
        if filled:
            yield held + filled
            held = re.sub(r"^\r?\n|^\r", "", block[len(filled) :], count=1)
        else:
            held += block


def _last_row_end(block: str) -> int:
    newline = "\n" if "\n" in block else "\r"
    last = end = block.rfind(newline) + 1
    quotes = block.count('"', 0, end) if '"' in block else 0
    while quotes % 2 and last - end < limits.MAX_ROW_BYTES // 2 and end:
        earlier = block.rfind(newline, 0, end - 1) + 1
        quotes -= block.count('"', earlier, end)
        end = earlier
    return last if quotes % 2 else end  # A lone quote that far back is an inch mark, not an open cell.


def _sample(lines: Sequence[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_ROW_BYTES))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    rows: list[list[str]] = []
    ends = []
    for row in itertools.islice(reader, SAMPLE_ROWS):
        rows.append([] if row and row[0].lower().startswith("sep=") and not rows else row)
        ends.append(reader.line_num)
    return rows, ends


def _find_separator(lines: Sequence[str], names: Sequence[str]) -> str:
    """The one that reveals the wanted names, or else that cuts the most rows to one width."""

    def merit(separator: str) -> tuple[int, int]:
        rows, _ = _sample(lines, separator)
        width = usual_width(rows)
        even = sum(len(row) == width for row in rows) if width > 1 else 0
        if separator == " " and (width < 3 or even < sum(map(bool, rows))):
            return 0, -1
        return max((count_hits(row[: limits.MAX_COLUMNS], names) for row in rows), default=0), even

    merits = {separator: merit(separator) for separator in SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    if merits[best][1]:
        return best
    return " " if merit(" ") > merits[best] else ","


def _parse(
    content: bytes, width: int, dialect: Dialect, lines_before: int, empty_is_row: bool
) -> list[Arrow]:
    ragged = []

    def judge(row: Any) -> str:
        if row.text.replace(dialect.separator, "").strip(' \t\xa0"\x1a'):
            ragged.append(row)
            return "error"
        return "skip"

    quoted = b'"' in content
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(content),
            pa.csv.ReadOptions(
                column_names=list(map(str, range(width))), use_threads=False, block_size=len(content) + 1
            ),
            pa.csv.ParseOptions(
                delimiter=dialect.separator,
                newlines_in_values=quoted,
                ignore_empty_lines=not empty_is_row,
                invalid_row_handler=judge,
            ),
            pa.csv.ConvertOptions(default_column_type=CODED_TEXT, check_utf8=False),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row, block = ragged[0], content.decode()
        start = re.search(rf"(?:^|(?<=[\r\n])){re.escape(row.text)}(?:[\r\n]|$)", block)
        line = lines_before + len(block[: start.start() if start else 0].splitlines()) + 1
        raise InputError(
            f"A row of {dialect.file} has too {'many' if row.actual_columns > width else 'few'} cells. Look "
            "for a note or a cut-off row, a quote that is not closed, or a separator in an unquoted cell.",
            private=f"Line {line:,} has {row.actual_columns}, not {width}: {row.text[:80]!r}.",
        ) from None
    columns = [column.combine_chunks() for column in table.columns]
    for column in columns if quoted else ():
        _refuse_swallowed_rows(column.dictionary, width, dialect)
    return columns


def _refuse_swallowed_rows(cells: Arrow, width: int, dialect: Dialect) -> None:
    for cell in cells.filter(pc.match_substring(cells, "\n")).to_pylist():
        start, *inner, _ = cell.split("\n")
        if width > 1 and 2 * sum(line.count(dialect.separator) == width - 1 for line in inner) > len(inner):
            raise InputError(
                f"A quote in {dialect.file} is not closed, so one cell holds whole rows. Close or remove it.",
                private=f"The cell starts {start[:60]!r}.",
            )


def unwrapped(column: Arrow, spaced: bool) -> Arrow:
    """Without the writer's guard against formulas, or the quotes that Arrow keeps after a space."""
    cells = column.dictionary
    if spaced:
        cells = pc.replace_substring_regex(cells, '^ +"(.*)"$', r"\1")
    if pc.any(pc.starts_with(cells, "'")).as_py():
        cells = pc.replace_substring_regex(cells, GUARDED, r"\1")
    return pa.DictionaryArray.from_arrays(column.indices, cells, safe=False)
