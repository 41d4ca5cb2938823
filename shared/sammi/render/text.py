"""Text that reports, video captions and notifications share."""


def format_duration(seconds: float) -> str:
    """Return `seconds` as text such as "2.5 s", "1 min 30 s" or "2 h 5 min"."""
    if seconds < 10:
        return f"{round(seconds, 1):g} s"
    minutes, remainder = divmod(round(seconds), 60)
    amounts = (minutes // 60, "h"), (minutes % 60, "min"), (remainder if minutes < 60 else 0, "s")
    return " ".join(f"{amount} {unit}" for amount, unit in amounts if amount)
