"""What Hallmark writes and documents is valid by the standard's own JSON Schema."""

import json
import os
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from conftest import ROOT, contract

CORPUS = Path(os.environ.get("HALLMARK_CORPUS", ROOT.parent / "shared/corpus"))
pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason=f"there is no corpus at {CORPUS}")


def validate(document):
    schema = json.loads((CORPUS / "odcs/schema/odcs-json-schema-v3.2.0.json").read_text())
    jsonschema.Draft201909Validator(schema).validate(document)


@pytest.mark.parametrize("data", ["parquet/nullable.impala.parquet", "delta/data-reader-primitives/delta", "csv/csvs"])
def test_a_draft_is_valid(hallmark, data):
    validate(yaml.safe_load(hallmark.run("init", CORPUS / data, exits=0).stdout))


def test_the_demos_contracts_and_the_references_examples_are_valid():
    for path in (ROOT / "crates/cli/src/demo").glob("*.yaml"):
        validate(yaml.safe_load(path.read_text()))
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/reference/rules.md").read_text(), re.DOTALL)
    assert examples
    for example in map(yaml.safe_load, examples):
        document = yaml.safe_load(contract([], sla=example.pop("slaProperties", None)))
        document["schema"][0] |= example
        validate(document)
