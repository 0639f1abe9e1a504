"""Features whose values are words, such as a shift plan.

Inside, each word has a column of its own, `shift=night`, which is 1 where that word holds and 0
where another does. So words are stored, averaged and learnt as any numbers are.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from math import isnan

MAX_WORDS = 12
MAX_COLUMNS = 128

_WORD = re.compile(r"(?![\d .+-]+$|nan$|inf(inity)?$)\w[\w .+/'-]{0,39}(?<! )", re.IGNORECASE)

Values = Mapping[str, float | None]


def is_word(text: str) -> bool:
    return bool(_WORD.fullmatch(text))


def column_of(feature: str, word: str) -> str:
    return f"{feature}={word.lower()}"


def feature_of(column: str) -> str:
    return column.partition("=")[0]


def is_worded(column: str) -> bool:
    return "=" in column


def features_of(columns: Iterable[str]) -> list[str]:
    return sorted(set(map(feature_of, columns)))


def has_value(column: str, value: float | None) -> bool:
    """That another word holds says nothing of this one."""
    return value is not None and not isnan(value) and (value > 0 or not is_worded(column))


def spread(given: Values, columns: Iterable[str]) -> Values:
    """A word rules out its feature's others among the `columns`, and None clears them all."""
    if not (worded := list(filter(is_worded, columns))):
        return given
    said = {feature_of(name) for name, value in given.items() if has_value(name, value)}
    others: dict[str, float | None] = {}
    for column in worded:
        if (feature := feature_of(column)) in said and not has_value(column, given.get(column)):
            others[column] = 0.0
        elif given.get(feature, 0) is None:
            others[column] = None
    return {**given, **others}


def gathered(values: Values) -> dict[str, float | str]:
    """The features that have a value, as users know them. Of a mean, the commonest word."""
    present = {n: value for n, value in values.items() if value is not None and has_value(n, value)}
    features: dict[str, float | str] = {n: v for n, v in present.items() if not is_worded(n)}
    rising = sorted(filter(is_worded, present), key=present.__getitem__)
    return features | dict(column.split("=", 1) for column in rising)


def refusal(columns: Collection[str], most_features: int) -> str | None:
    """Why one series cannot have all these columns, if it cannot."""
    words = Counter(map(feature_of, filter(is_worded, columns)))
    if both := words.keys() & columns:
        return f"features.{min(both)}: it has had both numbers and words. For no value, send null."
    if crowded := [feature for feature, count in words.items() if count > MAX_WORDS]:
        return f"features.{crowded[0]}: a feature takes at most {MAX_WORDS} different words."
    if len(features_of(columns)) > most_features or len(columns) > MAX_COLUMNS:
        return (
            f"features: a series holds at most {most_features} names, and {MAX_COLUMNS} counting "
            "each word. Send fewer."
        )
    return None
