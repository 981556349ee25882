"""A running Hallmark server, with an account for each role."""

import json
import os
import re
import subprocess
import time

from conftest import BINARY, Hallmark

ROLES = ["engineer", "steward", "owner", "admin", "analyst"]


class Server:
    """Serves `folder/lake` as the source `lake`, for as long as its `with` block lasts."""

    def __init__(self, folder, settings="", **secrets):
        (folder / "lake/sales").mkdir(parents=True, exist_ok=True)
        (folder / "hallmark.toml").write_text(f"{settings}\n[sources.lake]\nurl = 'lake'\n")
        self.folder = folder
        add = ["user", "add", "--home", "."]
        self.tokens = {r: Hallmark(folder).run(*add, f"{r}@example.com", "--role", r, exits=0).stdout for r in ROLES}
        self.environment = os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"} | secrets

    def __enter__(self):
        command = [BINARY, "serve", "--home", ".", "--listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE, text=True
        )
        self.url = re.search(r"http://\S+", self.process.stdout.readline())[0]
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()

    def restart(self):
        self.__exit__()
        self.__enter__()

    def run(self, role, *args, exits=0):
        """A command's answer as JSON or, if it has none, its complaint."""
        environment = os.environ | {"HALLMARK_URL": self.url, "HALLMARK_TOKEN": self.tokens[role]}
        command = [BINARY, *map(str, args), "--format", "json"]
        ran = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert ran.returncode == exits, ran.stdout + ran.stderr
        return json.loads(ran.stdout) if ran.stdout else ran.stderr

    def put_contract(self, fqn, text):
        (self.folder / "c.yaml").write_text(text)
        self.run("engineer", "contract", "put", fqn, "c.yaml")


def eventually(find):
    """What `find` gives, once that is anything."""
    for _ in range(600):
        if found := find():
            return found
        time.sleep(0.1)
    raise AssertionError("it never came")
