#!/bin/sh
# Builds the project only if every source's badge is green. Then sends its lineage, and measures what it built.
# Needs dbt-duckdb, HALLMARK_URL, HALLMARK_TOKEN, and LAKE: the folder that is the server's source `lake`.
set -eu
cd "$(dirname "$0")"

dbt parse --quiet
hallmark dbt --before --source lake --consumer dbt
dbt build
hallmark dbt --source lake --consumer dbt
