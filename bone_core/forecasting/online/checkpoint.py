"""The online part's state as bytes, in two pieces that change at different paces."""

from typing import NamedTuple

import numpy as np

from bone_core.forecasting.online.history import History
from bone_core.forecasting.online.packing import WORD
from bone_core.forecasting.online.programs import Programs, States, Words
from bone_core.forecasting.results import Floats
from bone_core.forecasting.timeline.grid import DAY, HOUR

_UNKNOWN = np.float32(np.nan).tobytes()


class Checkpoint(NamedTuple):
    """All that the next step needs, after the reading at `last`.

    `agent` changes with each reading: it has the posterior, the runlength weights, and the loads
    since midnight UTC. `recent` changes once a day, or when screening revises the past: it has the
    five weeks before that midnight, and the revisions.
    """

    last: int | None = None
    agent: bytes = b""
    recent: bytes = b""


class Codec:
    """Between checkpoints and the arrays of some programs.

    `agent` is: the report, the correction's state, screening's, today's loads, today's forecasts.
    `recent` is: the earlier loads, the earlier forecasts, the revisions.
    """

    def __init__(self, programs: Programs) -> None:
        self._programs = programs
        self._step = HOUR // programs.hour
        loads, forecasts = (WORD * length for length in History.lengths(programs.hour))
        self._day = WORD * DAY // self._step
        self._report_end = WORD * programs.correction.outputs.words
        self._correction_end = self._report_end + WORD * programs.correction.states.words
        self._screen = WORD * programs.screening.states.words - loads - forecasts
        self._loads = loads - self._day
        self._forecasts = forecasts - self._day

    def states(self, checkpoints: list[Checkpoint]) -> States:
        screening = bytearray().join(map(self._screening, checkpoints))
        correction = bytearray().join(
            checkpoint.agent[self._report_end : self._correction_end]
            or self._programs.correction.initial.tobytes()
            for checkpoint in checkpoints
        )
        arrays = (np.frombuffer(joined, np.uint32) for joined in (screening, correction))
        return States._make(words.reshape(len(checkpoints), -1) for words in arrays)

    def report(self, checkpoint: Checkpoint) -> Words:
        """That of its last step."""
        return np.frombuffer(checkpoint.agent, np.uint32, self._report_end // WORD)

    def revisions(self, checkpoint: Checkpoint) -> Floats:
        rows = np.frombuffer(checkpoint.recent, offset=self._loads + self._forecasts)
        return rows.reshape(-1, 3)

    def checkpoint(
        self, last: int, report: Words, screening: Words, correction: Words, revisions: Floats
    ) -> Checkpoint:
        today = self._today(last)
        state = screening.tobytes()
        loads_midnight = self._screen + self._loads + self._day - today
        forecasts_midnight = len(state) - today
        agent = [
            report.tobytes(),
            correction.tobytes(),
            state[: self._screen],
            state[loads_midnight : loads_midnight + today],
            state[forecasts_midnight:],
        ]
        recent = [
            state[loads_midnight - self._loads : loads_midnight],
            state[forecasts_midnight - self._forecasts : forecasts_midnight],
            revisions.tobytes(),
        ]
        return Checkpoint(last, b"".join(agent), b"".join(recent))

    def _screening(self, checkpoint: Checkpoint) -> bytes:
        last, agent, recent = checkpoint
        if last is None:
            return self._programs.screening.initial.tobytes()
        today = self._today(last)
        unread = _UNKNOWN * ((self._day - today) // WORD)
        pieces = [
            agent[self._correction_end : self._correction_end + self._screen],
            unread,
            recent[: self._loads],
            agent[-2 * today : -today],
            unread,
            recent[self._loads : self._loads + self._forecasts],
            agent[-today:],
        ]
        return b"".join(pieces)

    def _today(self, last: int) -> int:
        """The bytes of the loads since midnight."""
        return WORD * (last % DAY // self._step + 1)
