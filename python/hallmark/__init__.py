"""Dataset certification: check a table against its contract, and ask a Hallmark server about its badge."""

from hallmark._checking import check, draft
from hallmark._client import Client, Gate, GateClosed, ServerError, TableVerdict
from hallmark._native import VERSION, HallmarkError
from hallmark._report import Check, FailingRows, Report
from hallmark._verifying import Verification, verify

__version__ = VERSION
__all__ = [
    "Check",
    "Client",
    "FailingRows",
    "Gate",
    "GateClosed",
    "HallmarkError",
    "Report",
    "ServerError",
    "TableVerdict",
    "Verification",
    "check",
    "draft",
    "verify",
]
