"""A stand-in for the Statement Execution API, made from its documentation, which runs statements on the real Spark.

That Spark has no Delta, so a Delta table's history and versions come from delta-rs.
"""

import json
import re
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from deltalake import DeltaTable

from .process import fresh_name

TOKEN, STATEMENTS, CHUNK_ROWS = "dapi-s3cret", "/api/2.0/sql/statements", 100
TABLE = r"(?:`spark_catalog`\.)?`(\w+)`\.`(\w+)`"
HISTORY = "version bigint, timestamp timestamp, operation string, operationMetrics string, isBlindAppend boolean"
GUARDED = {
    ("row_filters",): "ROW_LEVEL_SECURITY_FEATURE_NOT_SUPPORTED",
    ("column_masks",): "COLUMN_MASKS_FEATURE_NOT_SUPPORTED",
    ("row_filters", "column_masks"): "ROW_LEVEL_SECURITY_COLUMN_MASK_FEATURE_NOT_SUPPORTED",
}
RETENTION = timedelta(days=7)
METRICS = {"num_added_rows": "numOutputRows", "num_deleted_rows": "numDeletedRows"}


def spelled(value):
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value if value is None or isinstance(value, str) else str(value).lower()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get("authorization") != f"Bearer {TOKEN}":
            status, answer = 403, {"error_code": "403", "message": f"Invalid token {self.headers['authorization']}"}
        else:
            status, answer = self.server.owner.answer(self.path.removeprefix(STATEMENTS).split("/")[1:], body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Databricks:
    environment = {"DATABRICKS_TOKEN": TOKEN}

    def __init__(self, spark):
        self.spark, self.statements, self.deltas, self.copies = spark, {}, {}, set()
        self.sql, self.running = spark.sql, spark.running
        # By each table's schema and name: a key of GUARDED, and the most commits that fit in an inline answer.
        self.guarded, self.inline_commits = {}, {}

    def __enter__(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.owner, self.port = self, self.server.server_port
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def load(self, **tables):
        """A table that is a path is a Delta table."""
        paths = {name: table for name, table in tables.items() if not hasattr(table, "schema")}
        self.spark.load(**tables | {name: DeltaTable(path).to_pyarrow_table() for name, path in paths.items()})
        self.schema = self.spark.schema
        self.deltas |= {(self.schema, name): path for name, path in paths.items()}
        return f"databricks://127.0.0.1:{self.port}/spark_catalog/{self.schema}?warehouse=w1&tls=false"

    def answer(self, parts, body):
        match parts:
            case []:
                request = json.loads(body)
                assert request["warehouse_id"] == "w1" and request["wait_timeout"] == "0s"
                id = fresh_name()
                self.statements[id] = {"statement_id": id, "status": {"state": "PENDING"}}
                threading.Thread(target=self.execute, args=[id, request["statement"]], daemon=True).start()
                return 200, self.statements[id]
            case [id]:
                return 200, {key: value for key, value in self.statements[id].items() if key != "chunks"}
            case [id, "result", "chunks", number]:
                return 200, self.statements[id]["chunks"][int(number)]
            case [id, "cancel"]:
                self.spark.session.interruptTag(id)
                return 200, {}

    def execute(self, id, sql):
        self.spark.session.addTag(id)
        try:
            frame = self.frame(sql)
            rows = [[spelled(cell) for cell in row] for row in frame.collect()]
        except Exception as error:
            self.statements[id] = {"statement_id": id, "status": {"state": "FAILED", "error": {"message": str(error)}}}
            return
        chunks = [{"data_array": rows[at : at + CHUNK_ROWS]} for at in range(0, len(rows), CHUNK_ROWS)] or [{}]
        for number, chunk in enumerate(chunks[:-1], 1):
            chunk["next_chunk_internal_link"] = f"{STATEMENTS}/{id}/result/chunks/{number}"
        columns = [{"name": field.name, "type_name": field.dataType.typeName().upper()} for field in frame.schema]
        manifest = {"schema": {"columns": columns}, "total_row_count": len(rows), "truncated": False}
        done = {"status": {"state": "SUCCEEDED"}, "manifest": manifest, "result": chunks[0], "chunks": chunks}
        self.statements[id] = {"statement_id": id} | done

    def frame(self, sql):
        if (asked := re.match(f"DESCRIBE HISTORY {TABLE}", sql)) and asked.groups() in self.guarded:
            raise ValueError(f"[{GUARDED[self.guarded[asked.groups()]]}.TIME_TRAVEL] It has a policy. SQLSTATE: 0A000")
        if asked and int(sql.split()[-1]) > self.inline_commits.get(asked.groups(), 100_000):
            raise ValueError("Inline byte limit exceeded. Statements executed with disposition=INLINE can have 25 MiB")
        if view := re.search(r"`information_schema`\.`(row_filters|column_masks)`", sql):
            tables = [table for table, views in self.guarded.items() if view[1] in views]
            return self.spark.session.createDataFrame(tables, "table_schema string, table_name string")
        if asked and asked.groups() in self.deltas:
            return self.spark.session.createDataFrame(list(self.history(self.deltas[asked.groups()])), HISTORY)
        return self.spark.session.sql(re.sub(rf"{TABLE} VERSION AS OF (\d+)", self.copy, sql))

    def history(self, path):
        for commit in DeltaTable(path).history():
            metrics = {METRICS[key]: str(n) for key, n in commit.get("operationMetrics", {}).items() if key in METRICS}
            is_append = commit.get("operationParameters", {}).get("mode") == "Append"
            at = datetime.fromtimestamp(commit["timestamp"] / 1000, UTC)
            yield commit["version"], at, commit["operation"], json.dumps(metrics), is_append

    def copy(self, asked):
        schema, table, version = asked.groups()
        times = {number: at for number, at, *_ in self.history(self.deltas[schema, table])}
        if int(version) < max(times) and times[int(version)] < datetime.now(UTC) - RETENTION:
            raise ValueError("[DELTA_UNSUPPORTED_TIME_TRAVEL_BEYOND_DELETED_FILE_RETENTION_DURATION] SQLSTATE: 0AKDC")
        if (name := f"versions.{schema}_{table}_{version}") not in self.copies:
            self.sql("CREATE SCHEMA IF NOT EXISTS versions")
            self.spark.put(name, DeltaTable(self.deltas[schema, table], version=int(version)).to_pyarrow_table())
            self.copies.add(name)
        return name
