"""Runs a SodaCL file on the files in `lake` with Soda Core 3, and prints each check's outcome by its name."""

import json
import sys

import duckdb
from soda.scan import Scan

# Its DuckDB is too old to open a database file of today's.
database = duckdb.connect()
for table in ["customers", "orders"]:
    database.execute(f"CREATE TABLE {table} AS SELECT * FROM 'lake/{table}.parquet'")
scan = Scan()
scan.disable_telemetry()
scan.add_duckdb_connection(database)
scan.set_data_source_name("duckdb")
scan.add_sodacl_yaml_file(sys.argv[1])
scan.execute()
scan.assert_no_error_logs()
print(json.dumps({check["name"]: check["outcome"] for check in scan.get_scan_results()["checks"]}))
