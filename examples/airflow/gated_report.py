"""An Airflow 3 DAG that builds a report only from tables whose badges are green.

The workers need `hallmark` on their path, and a connection `hallmark` whose host is the server's URL and whose
password is the token of a service with the role `engineer`.
"""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG("gated_report", schedule="0 7 * * *", start_date=datetime(2026, 1, 1, tzinfo=UTC), catchup=False):
    gate = BashOperator(
        task_id="gate",
        bash_command="hallmark gate lake.sales.orders --measure --consumer gated_report",
        env={"HALLMARK_URL": "{{ conn.hallmark.host }}", "HALLMARK_TOKEN": "{{ conn.hallmark.password }}"},
        append_env=True,
        # A late load turns the badge green again by itself, so waiting is often enough.
        retries=4,
        retry_delay=timedelta(minutes=15),
    )
    gate >> BashOperator(task_id="report", bash_command="echo 'Build the report here'")
