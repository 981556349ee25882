"""An assertion for pytest, or any other test runner."""

from datetime import datetime

from hallmark._checking import Contract, Data, check
from hallmark._report import Report


def assert_passes(contract: Contract, data: Data | None = None, *, now: datetime | None = None) -> Report:
    """Fails the test, with the report as its message, unless the data passes the contract."""
    __tracebackhide__ = True
    report = check(contract, data, now=now)
    if not report.passed:
        raise AssertionError(f"the data does not pass its contract\n{report}")
    return report
