"""The files that the live page and the backtest report are made of."""

from importlib.resources import files
from pathlib import Path

STATIC = Path(__file__).parent / "static"


def assets() -> dict[str, Path]:
    """The scripts and styles, by their path in `static`. Plotly's is in its installed package."""
    paths = (path for path in STATIC.rglob("*") if path.suffix in (".js", ".css"))
    plotly = Path(str(files("plotly") / "package_data" / "plotly.min.js"))
    return {path.relative_to(STATIC).as_posix(): path for path in paths} | {"plotly.js": plotly}
