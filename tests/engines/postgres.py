import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pyarrow as pa

from .process import Process, free_port, fresh_name

PASSWORD = "pg-s3cret/+@"
TYPES = {"bool": "boolean", "int32": "integer", "int64": "bigint", "float": "real", "double": "float8"}
TYPES |= {"string": "text", "string_view": "text", "date32[day]": "date", "time64[us]": "time", "binary": "bytea"}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def type_of(dtype):
    if pa.types.is_decimal(dtype):
        return f"numeric({dtype.precision}, {dtype.scale})"
    if pa.types.is_timestamp(dtype):
        return "timestamptz" if dtype.tz else "timestamp"
    if pa.types.is_struct(dtype):
        return "jsonb"
    return type_of(dtype.value_type) + "[]" if pa.types.is_list(dtype) else TYPES[str(dtype)]


class Postgres(Process):
    """Its zone and its collation are not those that Hallmark needs, as a user's may not be."""

    stop_signal = signal.SIGINT
    environment = {"PGPASSWORD": PASSWORD, "PGUSER": "hallmark"}

    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="hallmark-postgres")), free_port()
        (self.folder / "password").write_text(PASSWORD)
        self.user = {"user": "nobody"} if os.geteuid() == 0 else {}
        if self.user:
            shutil.chown(self.folder, "nobody")
        options = "-D data -U hallmark -A scram-sha-256 --pwfile password -E UTF8 --locale C --no-sync"
        command = [f"{os.environ['POSTGRES_BIN']}/initdb", *options.split(), "--locale-provider=icu", "--icu-locale=en"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **self.user)
        self.address = f"postgres://hallmark@127.0.0.1:{self.port}"
        return self.resume()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def resume(self):
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "timezone=Asia/Kolkata"]
        settings += ["shared_preload_libraries=pg_stat_statements"]
        command = [f"{os.environ['POSTGRES_BIN']}/postgres", "-D", "data", "-p", self.port]
        return self.start(command + [f"--{flag}" for flag in settings], lambda: self.sql("SELECT 1"), **self.user)

    def connect(self, database="postgres"):
        return psycopg.connect(f"{self.address}/{database}", password=PASSWORD, autocommit=True)

    def sql(self, text, database="postgres"):
        with self.connect(database) as connection:
            cursor = connection.execute(text)
            return cursor.fetchall() if cursor.description else None

    def load(self, **tables):
        self.schema = fresh_name()
        with self.connect() as connection:
            connection.execute(f"CREATE SCHEMA {self.schema}")
            for name, table in tables.items():
                name = f"{self.schema}.{quoted(name)}"
                columns = ", ".join(f"{quoted(field.name)} {type_of(field.type)}" for field in table.schema)
                connection.execute(f"CREATE TABLE {name} ({columns})")
                with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                    for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
                        copy.write_row([psycopg.types.json.Jsonb(cell) if type(cell) is dict else cell for cell in row])
        return f"{self.address}/postgres?schema={self.schema}"

    def store(self):
        """The line of hallmark.toml that keeps a server's state in a new schema."""
        return f"store = '{self.load()}'\nstore_password_env = 'STORE_PASSWORD'\n"

    def running(self):
        return self.sql("SELECT query FROM pg_stat_activity WHERE application_name = 'hallmark' AND state = 'active'")
