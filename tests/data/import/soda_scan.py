"""Runs a SodaCL file on shop.duckdb with Soda Core 3, and prints each check's outcome by its name."""

import json
import sys

import duckdb
from soda.scan import Scan

scan = Scan()
scan.disable_telemetry()
scan.add_duckdb_connection(duckdb.connect("shop.duckdb"))
scan.set_data_source_name("duckdb")
scan.add_sodacl_yaml_file(sys.argv[1])
scan.execute()
scan.assert_no_error_logs()
print(json.dumps({check["name"]: check["outcome"] for check in scan.get_scan_results()["checks"]}))
