"""A country's holidays and weekend. Its code is ISO 3166, with or without a region: "DE-BY"."""

from collections import Counter
from datetime import date, timedelta
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from holidays import HolidayBase

_SAMPLE_YEAR = 2025
_MOST_REGIONS = 2 / 3


def check(country: str) -> None:
    _published(country, _SAMPLE_YEAR)


def is_holiday(country: str, when: date) -> bool:
    return when in _published(country, when.year)


def weekend(country: str, when: date) -> set[int]:
    """The weekdays on which the country rested at the time, with Monday as 0."""
    week = (when + timedelta(days) for days in range(7))
    return {day.weekday() for day in week if _published(country, day.year).is_weekend(day)}


@cache
def region_hint(country: str) -> str | None:
    """Advice for a country that leaves much of its calendar to its regions."""
    national = _published(country, _SAMPLE_YEAR)
    regions = [] if national.subdiv else [f"{national.country}-{r}" for r in national.subdivisions]
    kept = Counter(day for region in regions for day in _published(region, _SAMPLE_YEAR))
    lacking = sum(n >= _MOST_REGIONS * len(regions) for d, n in kept.items() if d not in national)
    if not lacking:
        return None
    return (
        f"Country {country} lacks {lacking} holiday{'s' * (lacking > 1)} a year that most of its "
        f"regions keep. Name the region: {', '.join(regions)}."
    )


@cache
def _published(country: str, year: int) -> "HolidayBase":
    import holidays  # only a series with a country needs it

    nation, _, region = country.upper().partition("-")
    try:
        spelt = {name.upper(): name for name in holidays.country_holidays(nation).subdivisions}
        return holidays.country_holidays(nation, spelt.get(region, region or None), years=year)
    except (NotImplementedError, TypeError):
        raise ValueError(
            f"country {country!r} is unknown: give an ISO 3166 code, such as FR or DE-BY"
        ) from None
