"""The `bone` command. Commands import JAX only once they run, so that help is instant."""

import typer

from service.cli.backtest import backtest
from service.cli.files import inspect
from service.cli.forecast import forecast
from service.cli.importing import import_
from service.cli.serving import export, restore, serve
from service.cli.tune import tune

app = typer.Typer(
    help="Real-time electricity load forecasting by Bayesian online learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve)
app.command()(inspect)
app.command()(backtest)
app.command()(forecast)
app.command()(tune)
app.command("import")(import_)
app.command()(export)
app.command()(restore)
