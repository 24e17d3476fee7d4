"""Types for the commands' numeric options."""

import argparse

_LONGEST_SECONDS = 86_400


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")
    return int(text)


def seconds(text: str) -> float:
    try:
        if 0 < float(text) <= _LONGEST_SECONDS:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"must be a number of seconds above 0 and up to {_LONGEST_SECONDS:,}, not {text!r}"
    )
