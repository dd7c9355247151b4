"""A span of time as an author gives it."""

from datetime import timedelta
from decimal import Decimal
from numbers import Real

LONGEST = 100 * 365 * 86400


def seconds_in(span: object, name: str) -> float:
    """A span that is over already is 0. Raises TypeError or ValueError, which say `name`."""
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    advice = f"{name} is {span!r}. Give the seconds from now, or a timedelta, up to 100 years."
    if not isinstance(seconds, Real | Decimal):
        raise TypeError(advice)
    if not float(seconds) <= LONGEST:
        raise ValueError(advice)
    return max(float(seconds), 0)
