"""Formats scores as text tables. A table is a list of rows, the first of which is the header."""

from typing import Any

Table = list[list[str]]


def make_mask_tables(report: dict[str, Any]) -> list[Table]:
    """Return the F-by-sequence table, if there are several sequences, and the summary table."""
    if not report:
        return []
    summary = [["Method", "Precision", "Recall", "F", "Tracking suitability", "Frames/s", "Model KB"]]
    for name, scores in report.items():
        *ratios, fps, nbytes = scores["mean"].values()
        summary.append([name, *map(_format_score, ratios), f"{fps or 0:,.0f}", f"{nbytes / 1024:,.0f}"])
    names = list(next(iter(report.values()))["sequences"])
    rows = [[name, *(_format_score(scores["sequences"][name]["f"]) for scores in report.values())] for name in names]
    return [[["F by sequence", *report], *rows], summary] if len(names) > 1 else [summary]


def make_event_table(report: dict[str, Any]) -> Table:
    """Return one row of event counts and scores for each method."""
    table = [["Method", "Found", "Missed", "False", "Precision", "Recall", "F"]]
    for name, scores in report.items():
        values = list(scores["total"].values())
        table.append([name, *map(str, values[:3]), *map(_format_score, values[3:])])
    return table


def make_track_table(report: dict[str, Any]) -> Table:
    """Return one row of crossing, occupancy and identity scores for each method and sequence, and their totals."""
    header = [
        "Tracks",
        "Found",
        "Missed",
        "False",
        "Crossing F",
        "Total error",
        "Occupancy",
        "Its error",
        "HOTA",
        "IDF1",
    ]
    table = [header]
    for name, scores in report.items():
        rows = {f"{name}, {sequence}": values for sequence, values in scores["sequences"].items()}
        for label, values in (rows | {name: scores["total"]} if len(rows) > 1 else rows).items():
            found, missed, false, *ratios = values.values()
            table.append([label, str(found), str(missed), str(false), *map(_format_score, ratios)])
    return table


def list_event_errors(report: dict[str, Any]) -> list[str]:
    """Return one line for each missed or false event."""
    errors = []
    for name, scores in report.items():
        for clip, matches in scores["clips"].items():
            for kind in ("missed", "false"):
                for event in matches[kind]:
                    frame_range = (
                        "frames {} to {}".format(*event["frames"]) if kind == "missed" else f"frame {event['frame']}"
                    )
                    errors.append(f"{name}, {clip}: {kind} {event['type']} in {frame_range}, box {list(event['box'])}")
    return errors


def format_table(table: Table) -> str:
    """Return `table` as aligned text: the first column on the left, and the others on the right."""
    first_width, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    rows = ([name.ljust(first_width), *map(str.rjust, cells, widths, strict=True)] for name, *cells in table)
    return "\n".join(map("  ".join, rows))


def _format_score(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
