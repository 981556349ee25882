"""Verifies a contract on shop.duckdb with Soda Core 4, and prints each check's outcome by its name."""

import json
import sys
from pathlib import Path

from soda_core.contracts import verify_contract_locally

Path("source.yml").write_text("type: duckdb\nname: shop\nconnection:\n  database: shop.duckdb\n")
session = verify_contract_locally(data_source_file_path="source.yml", contract_file_path=sys.argv[1])
assert not session.has_errors, session.get_errors_str()
[contract] = session.contract_verification_results
outcomes = {"PASSED": "pass", "WARN": "warn", "FAILED": "fail"}
print(json.dumps({result.check.name: outcomes[result.outcome.name] for result in contract.check_results}))
