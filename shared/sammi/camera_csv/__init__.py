"""Reads and writes camera lists as CSV, in the forms that spreadsheets save."""
