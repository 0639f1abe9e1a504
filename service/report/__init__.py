"""How good a backtest was: its scores, and the page that shows them."""

from service.report.page import Run, render
from service.report.scores import Scores, score

__all__ = ["Run", "Scores", "render", "score"]
