#!/bin/sh
# Builds the project only if every source's badge is green, and then sends its lineage.
# Needs dbt-duckdb, HALLMARK_URL, HALLMARK_TOKEN, and LAKE: the folder that is the server's source `lake`.
set -eu
cd "$(dirname "$0")"

dbt parse --quiet
sources="$(python3 -c '
import json
for own in json.load(open("target/manifest.json"))["sources"].values():
    print(own["database"], own["schema"], own["identifier"], sep=".")
')"
echo "$sources" | while read -r fqn; do
    hallmark gate "$fqn" --measure --consumer dbt
done
dbt build
hallmark lineage load target --source lake
