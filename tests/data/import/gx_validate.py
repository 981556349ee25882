"""Validates orders.json with Great Expectations, and prints the suite as it saves it, with each outcome."""

import json

import great_expectations as gx
import great_expectations.expectations as e
import pandas

EXPECTATIONS = [
    e.ExpectColumnToExist(column="id"),
    e.ExpectTableRowCountToBeBetween(min_value=1, max_value=20),
    e.ExpectTableRowCountToEqual(value=20, severity="warning"),
    e.ExpectColumnValuesToNotBeNull(column="id"),
    e.ExpectColumnValuesToNotBeNull(column="id", mostly=0.9),
    e.ExpectColumnValuesToBeUnique(column="id"),
    e.ExpectColumnValuesToBeInSet(column="status", value_set=["paid", "open"]),
    e.ExpectColumnValuesToBeInSet(column="status", value_set=["paid", "open"], mostly=0.918),
    e.ExpectColumnValuesToBeInSet(column="status", value_set=["paid", "open", "lost"]),
    e.ExpectColumnValuesToNotBeInSet(column="code", value_set=["x"]),
    e.ExpectColumnValuesToBeBetween(column="amount", min_value=-5, max_value=900),
    e.ExpectColumnValuesToBeBetween(column="amount", min_value=-5, strict_min=True),
    e.ExpectColumnValueLengthsToBeBetween(column="code", min_value=2),
    e.ExpectColumnValuesToMatchRegex(column="email", regex="@"),
    e.ExpectColumnValuesToNotMatchRegex(column="email", regex="^n/"),
    e.ExpectColumnMeanToBeBetween(column="amount", min_value=15, max_value=25),
    e.ExpectColumnUniqueValueCountToBeBetween(column="status", max_value=2),
    e.ExpectColumnPairValuesAToBeGreaterThanB(column_A="amount", column_B="tax"),
    e.ExpectCompoundColumnsToBeUnique(column_list=["id", "amount"]),
]

context = gx.get_context(mode="ephemeral")
for number, expectation in enumerate(EXPECTATIONS):
    expectation.description = f"{number} {expectation.expectation_type}"
suite = context.suites.add(gx.ExpectationSuite(name="orders", expectations=EXPECTATIONS))
batch = context.data_sources.pandas_default.read_dataframe(pandas.read_json("orders.json", lines=True))
outcomes = {}
for result in batch.validate(suite).results:
    failure = "warn" if result.expectation_config.severity == "warning" else "fail"
    outcomes[result.expectation_config.description] = "pass" if result.success else failure
print(json.dumps([suite.to_json_dict(), outcomes]))
