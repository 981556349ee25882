"""The manual and the examples, run as they are written."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pytest
import yaml
from conftest import BINARY, ROOT, contract
from engines import DATABASES, on
from engines.process import free_port
from servers import Server

PATH = f"{Path(BINARY).parent}:{os.environ['PATH']}"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|text)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def shell(folder, script, **environment):
    """What a script prints, which must succeed. A server that it leaves behind is ended."""
    script, printed = script.replace("127.0.0.1:8080", f"127.0.0.1:{free_port()}"), folder / "printed"
    with printed.open("w") as output:
        options = {"cwd": folder, "stdout": output, "stderr": output, "start_new_session": True}
        process = subprocess.Popen(["sh", "-ec", script], env=os.environ | {"PATH": PATH} | environment, **options)
        try:
            assert process.wait(240) == 0, printed.read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
    return printed.read_text()


@pytest.mark.parametrize("users_table", [None, "planes.csv"])
def test_the_tutorial_says_what_happens(tmp_path, users_table):
    steps = blocks("docs/getting-started/tutorial.md")
    script = "".join(text if kind == "sh" else "echo ==== \n" for kind, text in steps)
    if users_table:
        script = re.sub(r"printf .* >", f"cat '{ROOT}/tests/data/flights/{users_table}' >", script, count=1)
    promised = [text for kind, text in steps if kind == "text"]
    for lines, printed in zip(promised, shell(tmp_path, script).split("====\n")[:-1], strict=True):
        assert all(line in printed for line in lines.splitlines()), printed


def first_example(source):
    return next(text for kind, text in blocks(f"docs/sources/{source}.md") if kind == "sh")


@pytest.mark.parametrize("source", ["files", "sqlite"])
def test_the_example_of_a_local_source_passes(tmp_path, source):
    assert "PASSED" in shell(tmp_path, first_example(source))


@on("duckdb")
def test_the_example_of_duckdb_passes(tmp_path, engine):
    engine.load(orders=pa.table({"id": [1, 2, 3]}))
    shutil.copy(engine.path, tmp_path / "shop.duckdb")
    assert "PASSED" in shell(tmp_path, first_example("duckdb"))


@on("s3", "rest_catalog", *DATABASES)
def test_the_example_of_a_remote_source_passes(tmp_path, request, engine):
    name = request.node.callspec.params["engine"]
    page = {"s3": "buckets", "rest_catalog": "iceberg", "mariadb": "mysql", "sqlserver": "sql-server"}.get(name, name)
    url = engine.load(orders=pa.table({"id": [1, 2, 3], "status": ["paid", "open", "paid"]}))
    script, replaced = re.subn(r"'\w+://[^']*'", f"'{url}'", first_example(page))
    assert replaced == script.count("://") > 0, "every sample URL must be replaced by the test server's"
    assert "PASSED" in shell(tmp_path, script, **engine.environment)


@pytest.mark.parametrize("page", ["commands", "settings", "sources", "api"])
def test_a_reference_is_what_the_source_gives(hallmark, page):
    made = hallmark.run("reference", page, exits=0).stdout
    assert made == (ROOT / f"docs/reference/{page}.md").read_text(), "run scripts/reference"


def test_every_link_leads_somewhere():
    def anchors(page):
        return [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall("(?m)^#+ (.*)", page.read_text())
        ]

    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {path}#{anchor}"


def variants(path, enum):
    """The variants of an enum in the crate `governance`, in order and in snake_case."""
    source = (ROOT / "crates/governance/src" / path).read_text()
    body = source.split(f"pub enum {enum} {{")[1].split("\n}")[0]
    return [re.sub(r"\B([A-Z])", r"_\1", name).lower() for name in re.findall(r"(?m)^    ([A-Z]\w*)", body)]


def test_the_guide_answers_every_reason_that_a_badge_can_give():
    reasons = variants("badge/code.rs", "ReasonCode")
    # Only the gate gives the codes after `Review`.
    codes = reasons[: reasons.index("review")] + variants("lifecycle/triggers.rs", "Trigger")
    guided = re.findall(r"(?m)^\| `(\w+)` \|", (ROOT / "docs/guides/roles.md").read_text())
    assert set(guided) == set(codes) - {"review_date"}


def test_bash_completes_a_command_and_its_options(tmp_path):
    ask = 'COMP_WORDS=(hallmark $1); COMP_CWORD=$2; _hallmark hallmark "${COMP_WORDS[$2]}" x; echo "${COMPREPLY[@]}"'
    (tmp_path / "try").write_text(f'eval "$(hallmark completions bash)"; {ask}')
    said = shell(tmp_path, "bash try 'cert rev' 2; bash try 'gate --me' 2; bash try re 1")
    assert said.splitlines() == ["review revoke", "--measure", "report restore resume"]


def test_the_dbt_example_builds_only_on_a_green_source(tmp_path):
    project, built = (
        shutil.copytree(ROOT / "examples/dbt", tmp_path / "dbt"),
        tmp_path / "lake/sales/order_count.parquet",
    )
    with Server(tmp_path) as server:
        environment = {"HALLMARK_URL": server.url, "HALLMARK_TOKEN": server.tokens["engineer"], "DO_NOT_TRACK": "1"}
        environment |= {"LAKE": str(tmp_path / "lake")}
        server.certify("orders")
        (tmp_path / "lake/sales/orders.csv").write_text("id\n1\n1\n")
        said = shell(project, "./run.sh || echo exit $?", **environment)
        assert "run_failed" in said and said.endswith("exit 1\n") and not built.exists()

        (tmp_path / "lake/sales/orders.csv").write_text("id\n1\n2\n3\n")
        (project / "models/staged.sql").write_text("{{ config(materialized='view') }} SELECT 1 AS id")
        assert "the server cannot see lake.sales.staged" in shell(project, "./run.sh", **environment)
        assert server.run("engineer", "query", "SELECT * FROM lake.sales.order_count") == [{"orders": 3}]
        assert server.get("datasets/lake.sales.order_count/lineage")["inputs"] == ["lake.sales.orders"]

        sources = project / "models/sources.yml"
        sources.write_text(sources.read_text().replace("database: lake", "database: raw_dev"))
        said = shell(project, "./run.sh || echo exit $?", **environment)
        assert "raw_dev" in said and "lake.sales.orders" not in said.split("raw_dev")[0] and "exit " in said


def test_the_actions_script_gates_checks_and_plans(tmp_path):
    (tmp_path / "step").write_text(yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]["run"])
    with Server(tmp_path) as server:
        server.certify("orders")
        (tmp_path / "contracts").mkdir()
        (tmp_path / "contracts/an order.odcs.yaml").write_text(
            shell(tmp_path, "hallmark init $PWD/lake/sales/orders.csv 2>/dev/null")
        )
        given = {"HALLMARK_URL": server.url, "HALLMARK_TOKEN": server.tokens["engineer"], "SOURCE": "lake"}
        given |= {"GITHUB_REPOSITORY": "a/b", "GITHUB_STEP_SUMMARY": "summary", "CHECK": "", "PLAN": "", "GATE": ""}

        def status(**inputs):
            return shell(tmp_path, "bash -eo pipefail step >/dev/null 2>&1 || echo $?", **given | inputs).strip()

        steps = [{"GATE": "lake.sales.orders\n"}, {"CHECK": "contracts/an order.odcs.yaml"}]
        assert [status(**inputs) for inputs in [*steps, {"PLAN": "contracts"}, {}]] == ["", "", "", "2"]
        assert "lake.sales.orders" in (tmp_path / "summary").read_text()
        server.measure("orders", [1, 1])
        assert [status(**inputs) for inputs in [*steps, {"PLAN": "nowhere"}]] == ["1", "1", "1"]


def test_the_pre_commit_hook_stops_a_contract_with_a_mistake(tmp_path):
    (tmp_path / "good.odcs.yaml").write_text(contract([{"name": "id"}]))
    (tmp_path / "bad.odcs.yaml").write_text(contract([{"name": "id", "logicalType": "integr"}]))
    git = "git init -q && git add . && git -c user.name=Sample -c user.email=sample@example.com commit -qm Add"
    script = f"mkdir hooks && cp '{ROOT}/.pre-commit-hooks.yaml' hooks && (cd hooks && {git}) && git init -q\n"
    script += "for file in good bad; do pre-commit try-repo hooks --files $file.odcs.yaml || echo stopped $file; done"
    said = shell(tmp_path, script, PRE_COMMIT_HOME=str(tmp_path / "cache"))
    assert "Passed" in said and "stopped good" not in said and "stopped bad" in said and "integr" in said
