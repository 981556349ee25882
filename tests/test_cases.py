"""The inputs that checkers get wrong, from `data/cases.yaml`."""

import duckdb
import pytest
import yaml
from conftest import NOW, ROOT, contract

CASES = yaml.safe_load((ROOT / "tests/data/cases.yaml").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_case_gives_its_stated_result(hallmark, case):
    if "csv" in case:
        (data := hallmark.folder / "t.csv").write_text(case["csv"])
    else:
        duckdb.sql(case["parquet"]).write_parquet(str(data := hallmark.folder / "t.parquet"))
    text = contract(case["properties"], case.get("quality"), case.get("sla"))
    checks = hallmark.check(data, text, "--now", case.get("now", NOW), exits=case["exit"])["checks"]
    for kind, column, outcome, value in case["expect"]:
        found = [check for check in checks if check["kind"] == kind and (not column or check["columns"] == [column])]
        assert [(check["outcome"], check["value"]) for check in found] == [(outcome, value)]
