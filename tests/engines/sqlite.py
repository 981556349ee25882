import json
import math
import sqlite3
from contextlib import closing
from datetime import date, time
from decimal import Decimal

import pyarrow as pa

from .postgres import quoted
from .process import fresh_name


def declared_type(kind):
    """A decimal is stored as text: in a NUMERIC column, SQLite would round it to a double."""
    if pa.types.is_boolean(kind):
        return "BOOLEAN"
    return "INTEGER" if pa.types.is_integer(kind) else "REAL" if pa.types.is_floating(kind) else "TEXT"


def cell(value):
    """As applications store it. SQLite would turn a NaN into NULL."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, list | dict):
        return json.dumps(value)
    return "NaN" if isinstance(value, float) and math.isnan(value) else value


class Sqlite:
    environment = {}
    schema = "main"

    def __init__(self, folder):
        self.folder = folder

    def sql(self, text, rows=None):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            return (connection.execute(text) if rows is None else connection.executemany(text, rows)).fetchall()

    def load(self, **tables):
        self.path = self.folder / f"{fresh_name()}.db"
        for name, table in tables.items():
            columns = ", ".join(f"{quoted(field.name)} {declared_type(field.type)}" for field in table.schema)
            self.sql(f"CREATE TABLE {quoted(name)} ({columns})")
            # A single has the digits that it was written with, as a double.
            doubles = [
                column.cast(pa.string()).cast(pa.float64()) if column.type == pa.float32() else column
                for column in table.columns
            ]
            rows = zip(*(map(cell, column.to_pylist()) for column in doubles), strict=True)
            self.sql(f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * table.num_columns)})", rows)
        return f"sqlite://{self.path}"
