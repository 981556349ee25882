"""Snowflake's tags and BigQuery's labels. The emulators have neither, so their statements are answered here, once
sqlglot has read them in the engine's dialect."""

import re

import pyarrow as pa
import sqlglot
from conftest import contract
from engines import on
from engines.bigquery import TOKEN
from servers import UNIQUE_ID, Server
from test_catalogs import certify, settle

STATUS, BADGE = "SNOWFLAKE.TAGS.CERTIFICATION_STATUS", '"SHOP"."HALLMARK"."BADGE"'


def life(folder, engine, secret, tags, edit, **secrets):
    """A table's tags while it is green, once it is amber, and after someone's edit has been repaired."""
    url = engine.load(orders=pa.table({"id": [1, 2]}))
    fqn, settings = f"shop.{engine.schema}.orders", f"[sources.shop]\nurl = '{url}'\n{secret}\nwrite_back = true"
    with Server(folder, settings, **secrets) as server:
        server.put_contract(fqn, contract(UNIQUE_ID, name="orders"))
        server.run("engineer", "dataset", "run", fqn)
        certify(server, fqn)
        assert settle(server)["error"] is None
        green = dict(tags)
        engine.replace("orders", pa.table({"id": [1, 1]}))
        server.run("engineer", "dataset", "run", fqn, exits=1)
        settle(server)
        amber = dict(tags)
        tags.update(edit)
        server.run("admin", "source", "write-back", "shop")
        settle(server)
        assert tags == amber and server.run("admin", "source", "write-back", "shop", "--dry-run")["tables"] == []
    return green, amber


@on("snowflake")
def test_snowflakes_certification_tag_follows_the_badge(tmp_path, engine, monkeypatch):
    tags, emulated = {"SHOP.OTHER.COST": "42"}, engine.result

    def result(sql):
        if not re.search("TAG|table_type FROM", sql):
            return emulated(sql)
        sqlglot.parse_one(sql, "snowflake")
        rows = [[engine.schema, "ORDERS", "BASE TABLE"]]
        if found := re.fullmatch(rf'ALTER TABLE "SHOP"."{engine.schema}"."ORDERS" SET TAG (\S+) = \'(.*)\'', sql):
            tags.update([found.groups()])
        elif f'TAG_REFERENCES(\'"SHOP"."{engine.schema}"."ORDERS"\'' in sql:
            rows = [["0", *tag.replace('"', "").split(".")[1:], value] for tag, value in tags.items()]
        return {"rows": rows, "types": [{"name": "cell", "type": "text"} for _ in rows[0]]}

    monkeypatch.setattr(engine, "result", result)
    green, amber = life(
        tmp_path, engine, "password_env = 'SNOWFLAKE_PAT'", tags, {STATUS: "CERTIFIED"}, **engine.environment
    )
    assert (green[STATUS], amber[STATUS], amber["SHOP.OTHER.COST"]) == ("CERTIFIED", "IN REVIEW", "42")
    assert green[BADGE].startswith("certified; approved by") and amber[BADGE].startswith("at risk: its checks fail")


@on("bigquery")
def test_bigquerys_labels_follow_the_badge_and_keep_the_others(tmp_path, engine, monkeypatch):
    labels, emulated = {"cost": "42"}, engine.zetasql.ask

    def ask(sql, **more):
        if not re.search("TABLE_OPTIONS|^ALTER", sql):
            return emulated(sql=sql, **more)
        sqlglot.parse_one(sql, "bigquery")
        if sql.startswith("ALTER") and not more.get("is_dry"):
            labels.clear()
            labels.update(re.findall(r"\('([a-z0-9_-]+)', '([a-z0-9_-]*)'\)", sql))
        listed = ", ".join(f'STRUCT("{key}", "{value}")' for key, value in labels.items())
        row = {"f": [{"v": cell} for cell in ["orders", "BASE TABLE", f"[{listed}]"]]}
        return {"fields": [{"name": name, "type": "STRING"} for name in "abc"], "rows": [row]}

    monkeypatch.setattr(engine.zetasql, "ask", ask)
    green, amber = life(tmp_path, engine, "token_env = 'TOKEN'", labels, {"hallmark_badge": "certified"}, TOKEN=TOKEN)
    kept = {"cost": "42", "hallmark_review_due": green["hallmark_review_due"]}
    assert green == kept | {"hallmark_badge": "certified"}
    assert amber == kept | {"hallmark_badge": "at_risk", "hallmark_reason": "run_failed"}
