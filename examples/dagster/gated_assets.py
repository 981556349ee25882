"""Dagster assets: the report is built only while its table's badge is green. Needs HALLMARK_URL and HALLMARK_TOKEN."""

from dagster import Definitions, asset
from hallmark.dagster import badge_check


@asset
def orders() -> None:
    """Load the table here."""


@asset(deps=[orders])
def report() -> None:
    """Build the report here."""


defs = Definitions(assets=[orders, report], asset_checks=[badge_check(orders, "lake.sales.orders", measure=True)])
