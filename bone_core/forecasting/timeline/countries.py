"""A country's days off and days worked. Its code is ISO 3166, with or without a region: "DE-BY"."""

from collections import Counter
from datetime import date, timedelta
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from holidays import HolidayBase

_SAMPLE_YEAR = 2025
_MOST_REGIONS = 2 / 3
_FAR_YEAR = 2050  # a list that ends sooner is of holidays that are announced year by year


def check(country: str) -> None:
    _published(country, _SAMPLE_YEAR)


def is_holiday(country: str, when: date) -> bool:
    """By law, or by a custom that is as good as law, such as Sweden's Midsummer Eve."""
    return when in _published(country, when.year)


def is_worked_weekend(country: str, when: date) -> bool:
    """Some countries work a Saturday or a Sunday, to make up for a longer holiday."""
    return when in _published(country, when.year).weekend_workdays


def weekend(country: str, when: date) -> set[int]:
    """The weekdays on which the country rested at the time, with Monday as 0."""
    week = (when + timedelta(days) for days in range(7))
    return {day.weekday() for day in week if _published(country, day.year).is_weekend(day)}


def hints(country: str) -> list[str]:
    return list(filter(None, [_region_hint(country), expiry_hint(country, _FAR_YEAR)]))


def expiry_hint(country: str, year: int) -> str | None:
    """A warning, if the country's holidays are not known as late as that year."""
    last = _published(country, _SAMPLE_YEAR).end_year
    if year <= last:
        return None
    return (
        f"The holidays of {country} are known only to the end of {last}. Upgrade the `holidays` "
        "package, or add later ones to the calendar under the name `holiday`."
    )


@cache
def _region_hint(country: str) -> str | None:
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
        whole = holidays.country_holidays(nation)
    except (NotImplementedError, TypeError):
        raise ValueError(
            f"country {country!r} is unknown: give an ISO 3166 code, such as FR or DE-BY"
        ) from None
    categories = {whole.default_category, holidays.DE_FACTO} & set(whole.supported_categories)
    return holidays.country_holidays(nation, _listed(whole, region), year, categories=categories)


def _listed(nation: "HolidayBase", region: str) -> str | None:
    """The region with holidays of its own in which this one lies, if there is any."""
    spelt = {name.upper(): name for name in (*nation.subdivisions, *nation.subdivisions_aliases)}
    if not region or region in spelt:
        return spelt.get(region)
    import pycountry

    found = pycountry.subdivisions.get(code=f"{nation.country}-{region}")  # type: ignore[no-untyped-call]
    if found is None:
        raise ValueError(
            f"country {nation.country} has no region {region!r}: give an ISO 3166-2 code, or "
            f"{nation.country} alone"
        )
    return _listed(nation, (found.parent_code or "").partition("-")[2])
