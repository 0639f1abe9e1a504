"""From the steps' verdicts, which count steps back, to events and revisions at their times."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.online.hypotheses import AFRESH, NEGATED, PATTERN, SPIKE, STUCK, USUAL
from bone_core.forecasting.online.screening import Verdict
from bone_core.forecasting.results import Ending, Event, Reason
from bone_core.forecasting.timeline.grid import DAY

_REASONS: dict[int, Reason] = {
    PATTERN: "pattern",
    NEGATED: "sign",
    AFRESH: "level",
    SPIKE: "spike",
    STUCK: "stuck",
}


@dataclass
class Findings:
    """Of one series, in order. A revision is (when it was detected, start, end, factor)."""

    events: list[Event] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)
    revisions: list[tuple[int, float, float, float]] = field(default_factory=list)


def by_series(
    verdicts: Verdict, series: NDArray[np.intp], times: NDArray[np.int64], step: int
) -> dict[int, Findings]:
    """The leaves of `verdicts` have a row for each of the times."""
    kinds, lengths, sizes, probabilities = map(np.asarray, verdicts.finding)
    ended, since = np.asarray(verdicts.ended).T
    revisions = np.array(verdicts.revisions, float).transpose(2, 0, 1)
    noteworthy = (kinds != USUAL) | (ended > 0) | (revisions[..., 2] != 1).any(1)
    found: dict[int, Findings] = defaultdict(Findings)
    for row in np.flatnonzero(noteworthy):
        findings = found[int(series[row])]
        time = int(times[row])
        after = time + step
        if kinds[row] != USUAL:
            onset = after - step * int(lengths[row])
            event = _event(kinds[row], onset, time, float(sizes[row]), float(probabilities[row]))
            findings.events.append(event)
        if ended[row]:
            ending = Ending(after - step * int(ended[row]), after - step * int(since[row]), time)
            findings.endings.append(ending)
        findings.revisions += [
            (time, after - step * oldest, after - step * newest, factor)
            for oldest, newest, factor in revisions[row].tolist()
            if factor != 1 and oldest > newest
        ]
    return dict(found)


def _event(kind: int, onset: int, detected: int, factor: float, probability: float) -> Event:
    reason = _REASONS.get(kind) or _reason_for(factor)
    return Event(
        kind="regime_change" if reason in ("level", "pattern") else "data_fault",
        reason=reason,
        onset=onset - DAY * (reason == "pattern"),  # its run begins as its first day ends
        detected=detected,
        size=factor - 1 if np.isfinite(factor) else 0.0,
        probability=probability,
        end=detected if reason == "spike" else None,
    )


def _reason_for(factor: float) -> Reason:
    powers_of_ten = abs(np.log10(factor))
    is_tenfold = abs(powers_of_ten - 1) < tuned.TENFOLD_TOLERANCE
    return "unit" if is_tenfold or powers_of_ten > np.log10(tuned.UNIT_FACTOR) else "level"
