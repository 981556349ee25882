"""Asset checks for Dagster. Each blocks the assets downstream when it fails."""

from collections.abc import Sequence
from typing import Any

from dagster import AssetCheckResult, AssetChecksDefinition, asset_check

from hallmark import Client, check
from hallmark._checking import Contract, Data


def badge_check(
    asset: Any,
    table: str,
    *,
    measure: bool = False,
    allow: Sequence[str] = (),
    consumer: str | None = None,
    policy: str | None = None,
    client: Client | None = None,
    blocking: bool = True,
) -> AssetChecksDefinition:
    """A check that the asset's table, whose FQN is `table`, passes the gate."""

    @asset_check(asset=asset, name="hallmark_badge", blocking=blocking, description=f"{table} passes Hallmark's gate.")
    def badge() -> AssetCheckResult:
        gate = (client or Client()).gate(table, measure=measure, allow=allow, consumer=consumer, policy=policy)
        return AssetCheckResult(passed=gate.passed, description=str(gate), metadata={"badge": gate.tables[0].state})

    return badge


def contract_check(
    asset: Any, contract: Contract, data: Data | None = None, *, blocking: bool = True
) -> AssetChecksDefinition:
    """A check that the asset passes a contract. Without `data`, the asset's own value is checked."""
    decorate = asset_check(asset=asset, name="hallmark_contract", blocking=blocking)

    def result(table: Data) -> AssetCheckResult:
        report = check(contract, table)
        reasons = "; ".join(f"{failure.id}: {failure.message}" for failure in report.failures)
        return AssetCheckResult(passed=report.passed, description=reasons or None, metadata={"report": str(report)})

    def of_value(value: Any) -> AssetCheckResult:
        return result(value)

    return decorate(of_value) if data is None else decorate(lambda: result(data))
