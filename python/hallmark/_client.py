"""A client of a Hallmark server's API."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from hallmark._native import HallmarkError
from hallmark._report import Report
from hallmark._verifying import Verification, verify


class ServerError(HallmarkError):
    """The server refused a request. `code` is the API's name for the cause."""

    def __init__(self, message: str, status: int = 0, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class GateClosed(HallmarkError):
    """A table should not be used. The message says which, and why."""


@dataclass(frozen=True)
class TableVerdict:
    """`state` is that of the table's badge, and `reasons` are the gate's objections."""

    fqn: str
    passed: bool
    state: str
    reasons: list[str]

    def __str__(self) -> str:
        return f"{self.fqn} may be used" if self.passed else f"{self.fqn} should not be used: {'; '.join(self.reasons)}"


@dataclass(frozen=True)
class Gate:
    """The gate's answer. It is true only if every table passed."""

    passed: bool
    tables: list[TableVerdict]

    def require(self) -> None:
        """Raises `GateClosed` unless every table passed."""
        if not self.passed:
            raise GateClosed(str(self))

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "\n".join(str(table) for table in self.tables if table.passed == self.passed)


class Client:
    """`url` and `token` are `HALLMARK_URL` and `HALLMARK_TOKEN` by default. `timeout` is in seconds."""

    def __init__(self, url: str | None = None, token: str | None = None, *, timeout: float = 3600) -> None:
        self.url = (url or os.environ.get("HALLMARK_URL", "")).strip().rstrip("/")
        self._token, self._timeout = (token or os.environ.get("HALLMARK_TOKEN", "")).strip(), timeout
        if not self.url.startswith(("http://", "https://")):
            raise HallmarkError("give the server's URL, with http:// or https://, or set HALLMARK_URL")
        if not self._token or not self._token.isprintable():
            raise HallmarkError("give an API token, or set HALLMARK_TOKEN")

    def gate(
        self,
        *tables: str,
        measure: bool = False,
        allow: Iterable[str] = (),
        consumer: str | None = None,
        policy: str | None = None,
    ) -> Gate:
        """Asks whether the tables may be used. The options are those of `hallmark gate`."""
        allowed = [allow] if isinstance(allow, str) else list(allow)
        body = {"tables": tables, "measure": measure, "allow": allowed, "consumer": consumer, "policy": policy}
        answer = self.request("POST", "gate", body)
        verdicts = [
            TableVerdict(table["fqn"], table["passed"], table["state"], [one["message"] for one in table["objections"]])
            for table in answer["tables"]
        ]
        return Gate(answer["passed"], verdicts)

    def badge(self, table: str) -> dict[str, Any]:
        """A table's badge, with its `state` and its `reasons`."""
        badge: dict[str, Any] = self.request("GET", _of(table))["badge"]
        return badge

    def run(self, table: str) -> Report:
        """Measures a table against its contract on the server, and waits for the report."""
        return Report(self.request("POST", _of(table) + "/runs?wait=true", {}), table)

    def runs(self, table: str, limit: int = 100) -> list[dict[str, Any]]:
        """A table's latest runs, up to 1,000."""
        return list(self.request("GET", f"{_of(table)}/runs?limit={limit}")["items"])

    def certificate(self, table: str) -> dict[str, Any]:
        """A table's certificate with its proof, as the bundle that `hallmark.verify` takes."""
        return dict(self.request("GET", _of(table) + "/certificate"))

    def verify(self, table: str, key: str, *, data: str | os.PathLike[str] | None = None) -> Verification:
        """Verifies a table's certificate with a key that you got beforehand, and trust."""
        return verify(self.certificate(table), key, data=data)

    def request(self, method: str, path: str, body: object = None) -> Any:
        """Calls any JSON route. `path` is what follows `/api/v1/`."""
        # Imported here, since it would slow the start of every command.
        from urllib import error, request

        data = None if body is None else json.dumps(body).encode()
        call = request.Request(f"{self.url}/api/v1/{path}", data, {"Content-Type": "application/json"}, method=method)
        call.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with request.urlopen(call, timeout=self._timeout) as answer:
                return json.loads(answer.read() or "null")
        except error.HTTPError as refusal:
            problem = json.load(refusal) if refusal.headers.get_content_subtype() == "problem+json" else {}
            message = problem.get("detail", f"{self.url} answered {refusal.code} {refusal.reason}")
            raise ServerError(message, refusal.code, problem.get("code")) from None
        except OSError as cause:
            raise ServerError(f"{self.url} cannot be reached: {getattr(cause, 'reason', cause)}") from None
        except ValueError:
            raise ServerError(f"{self.url} did not answer as a Hallmark server does") from None


def _of(table: str) -> str:
    return "datasets/" + quote(table, safe="")
