"""All of a series' columns. Work and stored state grow only with those that have had a value."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float, Int

from bone_core._arrays import repeat, take
from bone_core._types import Scalar
from bone_core.forecasting.features.column import Column
from bone_core.forecasting.features.correction import Forecasts, UsualWeather
from bone_core.forecasting.features.weather import COLUMNS, Conditions, Described, Weather
from bone_core.forecasting.timeline.grid import Grid

T = TypeVar("T")


class Columns(NamedTuple):
    width: Int[Array, ""]  # the columns from here on have had no value
    table: Float[Array, "columns fields"]  # each `Column` as one row, which is quick to fetch

    @staticmethod
    def empty() -> "Columns":
        return Columns(jnp.int32(0), repeat(ravel_pytree(Column.empty())[0], COLUMNS))

    @property
    def all(self) -> Column:
        """With a leading axis."""
        return jax.vmap(_reader())(self.table)

    @property
    def now(self) -> Conditions:
        return jax.vmap(Column.now)(self.all)

    def observe(
        self,
        values: Weather,
        forecasts: Forecasts,
        usual: UsualWeather,
        loads: tuple[Scalar, Scalar],
        grid: Grid,
    ) -> tuple["Columns", UsualWeather, Described]:
        """Take in a step's weather, and describe each track of it. Any value may be NaN.

        The `loads` are the one that was sent, and the nearest to it that is plausible.
        """
        width = jnp.max(jnp.isfinite(values) * np.arange(1, COLUMNS + 1, dtype=np.int32))
        self, read = self._replace(width=jnp.maximum(self.width, width)), _reader()

        def observed(index: Array, own: tuple[Array, UsualWeather, Described]) -> tuple[Any, ...]:
            column = read(own[0]).screen(values[index], loads[0], grid)
            column, usual = column.observe(forecasts[index], own[1], loads[1], grid)
            return ravel_pytree(column)[0], usual, jax.vmap(column.climate.described)(column.tracks)

        table, usual, tracks = self._each(
            observed, (self.table, usual, Described.unknown(COLUMNS, 3))
        )
        return self._replace(table=table), usual, jax.tree.map(lambda a: a.swapaxes(0, 1), tracks)

    def foresee(
        self,
        before: Conditions,
        forecast: Weather,
        as_usual: Bool[Array, " columns"],
        usual: UsualWeather,
        lead: Array,
        grid: Grid,
    ) -> Conditions:
        """`Column.foresee` for each."""
        read = _reader()

        def foreseen(index: Array, before: Conditions) -> Conditions:
            column, given = read(self.table[index]), take((forecast, as_usual, usual), index)
            return column.foresee(before, *given, lead, grid)

        return self._each(foreseen, before)

    def described(self, conditions: Conditions) -> Described:
        read = _reader()

        def described(index: Array, _: Described) -> Described:
            return read(self.table[index]).climate.described(take(conditions, index))

        return self._each(described, Described.unknown(COLUMNS))

    def _each(self, function: Callable[[Array, Any], Any], tables: T) -> T:
        """With the row of each column in use replaced by a function of its index and itself."""

        def replaced(index: Array, tables: T) -> T:
            row = function(index, take(tables, index))
            put = jax.lax.dynamic_update_index_in_dim
            result: T = jax.tree.map(lambda old, new: put(old, new, index, 0), tables, row)
            return result

        result: T = jax.lax.fori_loop(jnp.int32(0), self.width, replaced, tables)
        return result


@cache
def _reader() -> Callable[[Array], Column]:
    return ravel_pytree(Column.empty())[1]
