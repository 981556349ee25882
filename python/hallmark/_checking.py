"""Checks and drafts that need no server."""

import json
import os
import warnings
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Protocol, TypeAlias

from hallmark import _native
from hallmark._frames import prepared
from hallmark._report import Report


class ArrowTable(Protocol):
    """A table of pandas, Polars, PyArrow, DuckDB or any other library that has the Arrow stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Contract: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = str | os.PathLike[str] | ArrowTable | Mapping[str, ArrowTable]


def check(
    contract: Contract,
    data: Data | None = None,
    *,
    server: str | None = None,
    now: datetime | None = None,
    limits: Mapping[str, int] | None = None,
) -> Report:
    """Measures data against an ODCS contract, which is a path or the contract's text.

    `data` is a path, a URL, a table, or a dict of tables by their names in the contract. Without it, the contract's
    `servers` say where the data is, and `server` chooses one. Freshness is judged as of `now`.
    """
    text = contract if isinstance(contract, str) and ("\n" in contract or contract.lstrip().startswith("{")) else None
    path = "contract" if text else os.path.abspath(contract)
    place, tables = (None, {}) if data is None else _split(data, "")
    checking = _native.Checking(path, text, place, tables, server, _time(now), _changes(limits))
    return Report(json.loads(checking.report()), "contract" if text else contract, checking)


def draft(
    data: Data, *, name: str = "table", now: datetime | None = None, limits: Mapping[str, int] | None = None
) -> str:
    """Profiles data, and returns the text of a contract that it passes. `name` is that of a table in memory."""
    text, faults = _native.draft(*_split(data, name), _time(now), _changes(limits))
    for fault in faults:
        warnings.warn(f"{fault}. It is left out", stacklevel=2)
    return text


def _split(data: Data, name: str) -> tuple[str | None, dict[str, object]]:
    if isinstance(data, str | os.PathLike):
        return os.fspath(data), {}
    tables: dict[str, object] = dict(data) if isinstance(data, Mapping) else {name: data}
    if not tables:
        raise ValueError("the dict of tables is empty")
    return None, {name: prepared(table) for name, table in tables.items()}


def _time(now: datetime | None) -> str | None:
    return now.isoformat() if now else None


def _changes(limits: Mapping[str, int] | None) -> list[str]:
    return [f"{name}={value}" for name, value in (limits or {}).items()]
