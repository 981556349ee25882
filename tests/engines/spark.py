import os
import socket
from pathlib import Path

import pyarrow.parquet as pq
import pyspark
from pyspark.sql.connect.session import SparkSession

from .process import Process, call, free_port, fresh_name

TOKEN = "spark-s3cret"


class Spark(Process):
    """Its zone is not UTC, as a user's may not be."""

    environment = {"SPARK_CONNECT_AUTHENTICATE_TOKEN": TOKEN}

    def __init__(self, folder):
        self.folder, self.port, self.ui_port = folder, free_port(), free_port()

    def __enter__(self):
        settings = {
            "connect.grpc.binding.address": "127.0.0.1",
            "connect.grpc.binding.port": self.port,
            "connect.authenticate.token": TOKEN,
            "driver.bindAddress": "127.0.0.1",
            "driver.memory": "3g",
            "ui.port": self.ui_port,
            "ui.liveUpdate.period": 0,
            "sql.shuffle.partitions": 2,
            "sql.session.timeZone": "America/St_Johns",
            "sql.timeType.enabled": "true",
        }
        home = Path(pyspark.__file__).parent
        command = [home / "bin/spark-submit", "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
        command += ["--master", "local[2]", *(f"--conf=spark.{key}={value}" for key, value in settings.items())]
        java = f"{os.environ['TRINO_PREFIX']}/lib/jvm"
        environment = os.environ | {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1", "JAVA_HOME": java}
        self.start(command, lambda: socket.create_connection(("127.0.0.1", self.port)).close(), env=environment)
        self.address = f"sc://127.0.0.1:{self.port}"
        self.session = SparkSession(f"sc://localhost:{self.port}/;token={TOKEN}")
        return self

    def __exit__(self, *_):
        self.session.stop()
        self.stop()

    def sql(self, text):
        return self.session.sql(text).collect()

    def load(self, **tables):
        self.schema = fresh_name()
        self.sql(f"CREATE SCHEMA {self.schema}")
        for name, table in tables.items():
            self.put(f"{self.schema}.`{name}`", table)
        return f"{self.address}/;schema={self.schema}"

    def put(self, name, table):
        # Spark would trust them about NaN.
        pq.write_table(table, path := self.folder / f"{fresh_name()}.parquet", write_statistics=False)
        self.sql(f"CREATE TABLE {name} USING parquet LOCATION '{path}'")

    def running(self):
        api = f"http://127.0.0.1:{self.ui_port}/api/v1/applications"
        return call(f"{api}/{call(api)[0]['id']}/jobs?status=running")
