"""An Airflow 3 DAG that builds a report only from tables whose badges are green.

The workers need Hallmark's wheel, and a connection `hallmark` whose host is the server's URL and whose password is
the token of a service with the role `engineer`.
"""

from datetime import UTC, datetime

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG
from hallmark.airflow import HallmarkGateOperator

with DAG("gated_report", schedule="0 7 * * *", start_date=datetime(2026, 1, 1, tzinfo=UTC), catchup=False) as dag:
    # To wait for a late load, use HallmarkGateSensor in the same way.
    gate = HallmarkGateOperator(task_id="gate", tables=["lake.sales.orders"], measure=True)
    gate >> BashOperator(task_id="report", bash_command="echo 'Build the report here'")
