"""Evens out what each library does to a table on its way to Arrow."""

import sys
from typing import Any


def prepared(table: Any) -> object:
    if not hasattr(type(table), "__arrow_c_stream__"):
        hint = "call its `collect()` first" if hasattr(table, "collect") else "it has no `__arrow_c_stream__`"
        raise TypeError(f"a {type(table).__name__} is not a path, a URL or a table: {hint}")
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(table, pandas.DataFrame):
        # A named index is a column. Arrow would leave it out if it counts up, and would keep one that has no name.
        named = [name for name in table.index.names if name is not None and name not in table.columns]
        return (table.reset_index(named) if named else table).reset_index(drop=True)
    if polars and isinstance(table, polars.DataFrame):
        changes = {name: new for name, old in table.schema.items() if (new := _portable(polars, old)) != old}
        return table.cast(changes) if changes else table
    if hasattr(table, "read_next_batch") and not (table := table.read_all()).num_rows:
        raise ValueError("the reader has no rows, or has been read already; check the table that `read_all()` gives")
    return table


def _portable(polars: Any, dtype: Any) -> Any:
    """Polars exports these two types in forms that Arrow does not have."""
    if isinstance(dtype, polars.List):
        return polars.List(_portable(polars, dtype.inner))
    if isinstance(dtype, polars.Struct):
        return polars.Struct({field.name: _portable(polars, field.dtype) for field in dtype.fields})
    return polars.String if dtype == polars.Null else polars.Decimal(38, 0) if dtype == polars.Int128 else dtype
