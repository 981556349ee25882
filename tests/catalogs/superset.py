"""A real Superset, with its own state in SQLite."""

import json
import os
import subprocess

import requests
from conftest import tool
from engines.process import Process, free_port

from . import SECRET

SETTINGS = """
SECRET_KEY = "a sample key that is long enough for Superset to accept"
SQLALCHEMY_DATABASE_URI = "sqlite:///{folder}/superset.db?check_same_thread=false&timeout=30"
PREVENT_UNSAFE_DB_CONNECTIONS = TALISMAN_ENABLED = RATELIMIT_ENABLED = False
"""


class Superset(Process):
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.origin = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        (self.folder / "settings.py").write_text(SETTINGS.format(folder=self.folder))
        environment = os.environ | {
            "SUPERSET_CONFIG_PATH": str(self.folder / "settings.py"),
            "SUPERSET_HOME": str(self.folder),
        }
        account = f"--firstname Sample --lastname Account --password {SECRET} --username"
        for command in [
            "db upgrade",
            f"fab create-admin {account} hallmark --email hallmark@example.com",
            f"fab create-admin {account} analyst --email Analyst@example.com",
            "init",
        ]:
            ran = subprocess.run(
                [tool("superset", "superset"), *command.split()], env=environment, capture_output=True, text=True
            )
            assert ran.returncode == 0, ran.stderr
        return self.start(
            [tool("superset", "superset"), "run", "-h", "127.0.0.1", "-p", self.port], self.sign_in, env=environment
        )

    def sign_in(self):
        self.session = requests.Session()
        self.session.trust_env = False
        tokens = self.call("POST", "security/login", username="analyst", password=SECRET, provider="db")
        self.session.headers["authorization"] = f"Bearer {tokens['access_token']}"
        self.session.headers["x-csrftoken"] = self.call("GET", "security/csrf_token/")["result"]

    def call(self, method, path, **body):
        answer = self.session.request(method, f"{self.origin}/api/v1/{path}", json=body or None, timeout=120)
        assert answer.ok, answer.text
        return answer.json()

    def add(self, kind, **fields):
        return self.call("POST", f"{kind}/", **fields)["id"]

    def get(self, kind, id):
        return self.call("GET", f"{kind}/{id}")["result"]

    def extra(self, dataset):
        return json.loads(self.get("dataset", dataset)["extra"] or "{}")

    def dashboard(self, title, *datasets):
        id = self.add("dashboard", dashboard_title=title)
        for dataset in datasets:
            self.add(
                "chart",
                slice_name="A chart",
                datasource_id=dataset,
                datasource_type="table",
                viz_type="table",
                dashboards=[id],
            )
        return id
