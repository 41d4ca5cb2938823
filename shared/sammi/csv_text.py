"""Escapes users' text for CSV cells, so that a spreadsheet neither evaluates nor converts it."""

import re

# Matches every possible start of a cell: some spreadsheets split at semicolons or tabs, even inside quotes.
_CELL_START, _FORMULA = r"(^|[;\t\r\n])", r"(?=(?:[^\S\t\r\n]|[\"'])*+[=+\-@])"
_FORMULA_START, _ESCAPED_FORMULA_START = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*+"
# What a spreadsheet would turn into a number, date, time or Boolean. A short integer is saved back unchanged.
_CONVERTIBLE = re.compile(
    rf"'*+(?:(?![1-9]\d{{0,10}}$)(?=.*\d)(?:[\d .,:/%$€£()+-]|(?<=\d)[et]|[ap]m|{_MONTH})+|true|false)", re.IGNORECASE
)


def escape_formulas(text: str) -> str:
    """Return `text` with an apostrophe before each part that a spreadsheet would evaluate as a formula."""
    return _FORMULA_START.sub(r"\1'", text)


def escape_cell(text: str) -> str:
    """Return `text` with its formulas escaped, or with a leading apostrophe if it resembles a number or a date."""
    escaped = escape_formulas(text)
    return f"'{text}" if escaped == text and _CONVERTIBLE.fullmatch(text) else escaped


def unescape_cell(cell: str) -> str:
    """Return the text for which `escape_cell` returned `cell`. Any other cell is returned unchanged."""
    unescaped = _ESCAPED_FORMULA_START.sub(r"\1", cell)
    return cell[1:] if unescaped == cell and cell.startswith("'") and _CONVERTIBLE.fullmatch(cell[1:]) else unescaped
