"""A stand-in for Unity Catalog's tags, made from their documentation, behind the Statement Execution API.

SQLite holds its information schema, and answers the queries on that. Each of its tables has one version, with one `id`.
"""

import re
import sqlite3
import threading

from .databricks import Databricks, spelled

NAME, TEXT = r"`((?:[^`]|``)+)`", r"'[^'\\]*(?:\\u[0-9a-f]{4}[^'\\]*)*'"
ALTER = re.compile(rf"ALTER (TABLE|VIEW) `main`\.{NAME}\.{NAME} (SET|UNSET) TAGS \((.*)\)")
ENDORSEMENT = "system.certification_status"


def unquoted(text):
    return re.sub(r"\\u(....)", lambda found: chr(int(found[1], 16)), text[1:-1])


class Unity(Databricks):
    def __init__(self, **kinds):
        """The names of the tables of `main.sales`, each with its type."""
        self.statements, self.altered, self.is_down, self.may_endorse = {}, [], False, True
        self.database, self.lock = sqlite3.connect(":memory:", check_same_thread=False), threading.Lock()
        self.query("CREATE TABLE tables (table_schema, table_name, table_type)")
        self.query(
            "CREATE TABLE table_tags (schema_name, table_name, tag_name, tag_value, UNIQUE (table_name, tag_name))"
        )
        for view in ["row_filters", "column_masks"]:
            self.query(f"CREATE TABLE {view} (table_schema, table_name)")
        for name, kind in kinds.items():
            self.query("INSERT INTO tables VALUES ('sales', ?, ?)", name, kind)

    def query(self, sql, *values):
        with self.lock:
            return self.database.execute(sql, values).fetchall()

    def tags(self, table):
        return dict(self.query("SELECT tag_name, tag_value FROM table_tags WHERE table_name = ?", table))

    def rename(self, old, new):
        for view in ["tables", "table_tags"]:
            self.query(f"UPDATE {view} SET table_name = ? WHERE table_name = ?", new, old)

    def tag(self, table, tags):
        """A value of None removes its tag."""
        for pair in tags.items():
            self.query("REPLACE INTO table_tags VALUES ('sales', ?, ?, ?)", table, *pair)
        self.query("DELETE FROM table_tags WHERE tag_value IS NULL")

    def execute(self, id, sql):
        try:
            assert not self.is_down, "The warehouse is stopped"
            names, rows = self.described(sql) or ([], self.rows(sql))
            manifest = {"schema": {"columns": [{"name": name, "type_name": "STRING"} for name in names]}}
            done = {"status": {"state": "SUCCEEDED"}, "manifest": manifest, "result": {"data_array": rows}}
        except (AssertionError, sqlite3.Error) as error:
            done = {"status": {"state": "FAILED", "error": {"message": str(error)}}}
        self.statements[id] = {"statement_id": id} | done

    def described(self, sql):
        if sql.startswith("DESCRIBE HISTORY"):
            names = ["version", "timestamp", "operation", "operationMetrics"]
            return names, [["0", "2026-03-10T06:00:00.000Z", "WRITE", "{}"]]
        return (["col_name", "data_type"], [["id", "bigint"]]) if sql.startswith("DESCRIBE QUERY") else None

    def rows(self, sql):
        if sql == "SHOW SCHEMAS IN `main`":
            return [["sales"]]
        if sql == "SHOW TABLES IN `main`.`sales`":
            return self.query("SELECT 'sales', table_name, 'false' FROM tables")
        if altering := ALTER.fullmatch(sql):
            self.alter(*altering.groups())
            self.altered.append(sql)
            return []
        assert sql.startswith("SELECT"), f"[PARSE_SYNTAX_ERROR] {sql}"
        sql = re.sub(r"`main`\.`sales`\.`\w+` VERSION AS OF 0", "(SELECT 1 AS id)", sql)
        rows = self.query(sql.replace("`main`.`information_schema`.", ""))
        return [[spelled(cell) for cell in row] for row in rows]

    def alter(self, kind, schema, table, verb, listed):
        [(table_type,)] = self.query(
            "SELECT table_type FROM tables WHERE (table_schema, table_name) = (?, ?)", schema, table
        )
        assert (kind == "VIEW") == (table_type == "VIEW"), "[EXPECT_TABLE_NOT_VIEW]"
        item = f"{TEXT} = {TEXT}" if verb == "SET" else TEXT
        assert re.fullmatch(f"{item}(, {item})*", listed), f"[PARSE_SYNTAX_ERROR] {listed}"
        texts = [unquoted(literal) for literal in re.findall(TEXT, listed)]
        tags = dict(zip(texts[::2], texts[1::2], strict=True)) if verb == "SET" else dict.fromkeys(texts)
        assert all(len(text) <= 255 for text in texts)
        assert not any(re.search("[.,=/:-]", name) for name in tags if name != ENDORSEMENT)
        assert tags.get(ENDORSEMENT) in [None, "certified", "deprecated"]
        assert self.may_endorse or ENDORSEMENT not in tags, "[PERMISSION_DENIED] ASSIGN is needed"
        self.tag(table, tags)
