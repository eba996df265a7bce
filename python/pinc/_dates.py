"""Dates, through cftime. It is imported at the first use, as that takes time."""

import importlib
from typing import Any


def num2date(times: Any, units: str, calendar: str = "standard", *more: Any, **options: Any) -> Any:
    """The dates that numbers stand for, in `units` such as "days since 2000-01-01"."""
    return importlib.import_module("cftime").num2date(times, units, calendar, *more, **options)


def date2num(
    dates: Any, units: str, calendar: str | None = None, *more: Any, **options: Any
) -> Any:
    """The numbers that stand for dates."""
    return importlib.import_module("cftime").date2num(dates, units, calendar, *more, **options)


def date2index(
    dates: Any, nctime: Any, calendar: str | None = None, *more: Any, **options: Any
) -> Any:
    """Where the variable `nctime` has these dates. `select="nearest"` takes the closest."""
    return importlib.import_module("cftime").date2index(dates, nctime, calendar, *more, **options)
