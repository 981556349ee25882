"""The result of a check, as objects, as text and in a notebook."""

import json
import os
from dataclasses import dataclass
from html import escape
from typing import Any

from hallmark import _native

_ROWS_SHOWN = 50


@dataclass(frozen=True)
class Check:
    """One rule's verdict. `outcome` is passed, warned, failed, error or skipped."""

    id: str
    table: str | None
    columns: list[str]
    dimension: str
    outcome: str
    value: float | None
    message: str


class FailingRows(list[dict[str, str | None]]):
    """A dict of texts for each row and each check that it fails. `DataFrame(rows)` takes it, in pandas or Polars."""

    def _repr_html_(self) -> str:
        names = list(self[0]) if self else []
        head = "".join(f"<th>{escape(name)}</th>" for name in names)
        lines = ("".join(f"<td>{escape(row[name] or '')}</td>" for name in names) for row in self[:_ROWS_SHOWN])
        body = "".join(f"<tr>{line}</tr>" for line in lines)
        return f"<table><caption>{min(len(self), _ROWS_SHOWN)} of {len(self):,}</caption><tr>{head}</tr>{body}</table>"


class Report:
    """The verdicts of a contract's rules. It is true only if it `passed`."""

    def __init__(
        self, fields: dict[str, Any], contract: str | os.PathLike[str], checking: _native.Checking | None = None
    ) -> None:
        self._fields, self._contract, self._checking = fields, contract, checking
        self.outcome: str = fields["outcome"]
        self.checks = [Check(*(check.get(name) for name in Check.__dataclass_fields__)) for check in fields["checks"]]

    @property
    def passed(self) -> bool:
        """Whether no check failed, and all could be measured. A warning passes."""
        return self.outcome in ("passed", "warned")

    @property
    def failures(self) -> list[Check]:
        """The checks that failed, or could not be measured."""
        return [check for check in self.checks if check.outcome in ("failed", "error")]

    def failing_rows(self, limit: int | None = None) -> FailingRows:
        """Reads the data again for its failing rows. The columns that the contract classifies are masked."""
        if self._checking is None:
            raise _native.HallmarkError("this report has no data at hand; `hallmark.check` lists every failing row")
        found = [json.loads(line) for line in self._checking.failing_rows(limit)]
        blank = dict.fromkeys(name for row in found for name in row["values"])
        return FailingRows(
            {"_check": row["check"], "_table": row["table"], "_at": row["at"], **blank, **row["values"]}
            for row in found
        )

    def to_dict(self) -> dict[str, Any]:
        """What `hallmark check --format json` prints."""
        return self._fields

    def to_html(self) -> str:
        return _native.render(json.dumps(self._fields), self._contract, True)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled report leaves its data behind."""
        return self.__dict__ | {"_checking": None}

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return _native.render(json.dumps(self._fields), self._contract, False)

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles leave the notebook alone.
        style = f"width:100%;height:{min(420 + 160 * len(self.failures), 900)}px;border:0"
        return f'<iframe title="Hallmark report" sandbox style="{style}" srcdoc="{escape(self.to_html())}"></iframe>'
