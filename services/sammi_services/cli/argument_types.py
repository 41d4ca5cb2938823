"""Converters for argparse's `type=`."""

import argparse
import math
from collections.abc import Callable


def make_range_parser[N: (int, float)](
    number_type: type[N], minimum: float, maximum: float = math.inf, *, exclude_minimum: bool = False
) -> Callable[[str], N]:
    """Return a converter to a finite `number_type` from `minimum` to `maximum`. It raises ArgumentTypeError."""
    expected = f"{'an integer' if number_type is int else 'a number'} {'>' if exclude_minimum else '>='} {minimum:g}"
    if maximum < math.inf:
        expected += f" and <= {maximum:g}"

    def parse_number(text: str) -> N:
        try:
            number = number_type(text)
            if minimum <= number <= maximum and number != math.inf and not (exclude_minimum and number == minimum):
                return number
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected {expected}, got {text!r}")

    return parse_number


parse_positive_number = make_range_parser(float, 0, exclude_minimum=True)
parse_frame_rate = make_range_parser(float, 0, 1000, exclude_minimum=True)
parse_job_count = make_range_parser(int, 1, 1024)
parse_port = make_range_parser(int, 0, 65535)
