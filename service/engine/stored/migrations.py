"""Bringing the head of a stored series up to this version's format, from each released one.

A new field needs only its default in `Head`. Raise the format when a field changes its meaning, or
holds what users stored: an older version then refuses the series, rather than dropping that field.
The model's own arrays are versioned apart, by `Head.layout`, and are relearnt rather than migrated.
"""

import re
from collections.abc import Callable
from typing import Any

from ...times import DAY

Stored = dict[str, Any]

FORMAT = 4


def _from_1(head: Stored) -> Stored:
    """Format 3 packs the model's fields. It takes only IANA's names for zones."""
    zone = head["timezone"] and re.sub("^(posix|right)/", "", head["timezone"])
    zone = "UTC" if zone in ("localtime", "posixrules") else zone
    return head | {"format": 3, "timezone": zone}


def _from_3(head: Stored) -> Stored:
    """Format 4 has other fields for the model, and counts the risk of passing a limit from now."""
    undo = (f"undo:{p['last']}:{n}" for p in head.get("restore_points", ()) for n in p["saved"])
    pages = (f"{part}:{n}" for n in range(DAY // head["step"]) for part in ("page", "back"))
    return head | {
        "format": 4,
        "obsolete": ["shared", *pages, *undo, *head.get("checkpoints", ())],
        "layout": None,
        "pages": 0,
        "restore_points": [],
        "limit_probability": None,
        "assess_at": None if head.get("limit_probability") is None else 0,
    }


_STEPS: dict[int, Callable[[Stored], Stored]] = {1: _from_1, 3: _from_3}


def migrated(head: Stored) -> Stored:
    while (stored := head["format"]) != FORMAT:
        if stored not in _STEPS:
            raise ValueError(f"it is in format {stored}, which needs a newer BONE")
        head = _STEPS[stored](head)
    return head
