"""An operator and a sensor for Airflow 3.

Their connection's host is the server's URL, and its password is an API token.
"""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import BaseHook, BaseOperator, BaseSensorOperator

from hallmark import Client, Gate


class _Gated(BaseOperator):
    template_fields: Sequence[str] = ("tables", "consumer")

    def __init__(
        self,
        *,
        tables: str | Sequence[str],
        measure: bool = False,
        allow: Sequence[str] = (),
        consumer: str | None = None,
        policy: str | None = None,
        conn_id: str = "hallmark",
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.tables, self.measure, self.allow = tables, measure, allow
        self.consumer, self.policy, self.conn_id = consumer, policy, conn_id

    def _ask(self) -> Gate:
        connection = BaseHook.get_connection(self.conn_id)
        host = connection.host or ""
        url = host if "://" in host else f"{connection.schema or 'https'}://{host}"
        client = Client(f"{url}:{connection.port}" if connection.port else url, connection.password)
        tables = [self.tables] if isinstance(self.tables, str) else self.tables
        consumer = self.consumer or self.dag_id
        return client.gate(*tables, measure=self.measure, allow=self.allow, consumer=consumer, policy=self.policy)


class HallmarkGateOperator(_Gated):
    """Fails, and says why, unless every table passes the gate. The consumer is the DAG's id by default."""

    def execute(self, context: Any) -> None:
        self._ask().require()


class HallmarkGateSensor(_Gated, BaseSensorOperator):
    """Waits until every table passes the gate, and logs why it is waiting."""

    def poke(self, context: Any) -> bool:
        gate = self._ask()
        self.log.info("%s", gate)
        return gate.passed
