"""Tests that need other makers' programs: to write the inputs, or to judge the outputs."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import sync_playwright

pytest_plugins = ["engines"]

ROOT = Path(__file__).parent.parent
BINARY = os.environ.get("HALLMARK_BINARY", str(ROOT / "target/debug/hallmark"))
NOW = "2026-03-10T12:00:00Z"
os.environ["HALLMARK_BACKUP_PASSPHRASE"] = "a sample passphrase"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def contract(properties, quality=None, sla=None, name="t"):
    table = {"name": name, "properties": properties} | ({"quality": quality} if quality else {})
    head = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": "c", "version": "1.0.0", "status": "active"}
    return yaml.safe_dump(head | {"schema": [table]} | ({"slaProperties": sla} if sla else {}))


class Hallmark:
    """Runs the binary in a folder."""

    def __init__(self, folder):
        self.folder, self.environment = folder, {}

    def run(self, *args, exits=None):
        command, environment = [BINARY, *map(str, args)], os.environ | self.environment
        ran = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert exits in (None, ran.returncode), ran.stdout + ran.stderr
        return ran

    def check(self, data, text, *more, exits=None):
        (self.folder / "c.yaml").write_text(text)
        ran = self.run("check", "c.yaml", "--data", data, "--format", "json", *more, exits=exits)
        return json.loads(ran.stdout)

    def refusal(self, data, text):
        """What a check that cannot run says, with or without a report."""
        (self.folder / "c.yaml").write_text(text)
        ran = self.run("check", "c.yaml", "--data", data, exits=2)
        return ran.stdout + ran.stderr


def verdicts(report):
    return {check["id"]: (check["outcome"], check["value"]) for check in report["checks"]}


def causes(report):
    return " ".join(check["message"] for check in report["checks"] if check["outcome"] == "error")


@pytest.fixture
def hallmark(tmp_path):
    return Hallmark(tmp_path)


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    """The folder into which a new virtual environment has installed the wheel."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder)
    install = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet", "--no-index"]
    subprocess.run([*install, os.environ["HALLMARK_WHEEL"]], check=True)
    yield next(folder.glob("lib/*/site-packages"))
    shutil.rmtree(folder)


def tool(name, program="python"):
    """A program that `scripts/setup` has installed."""
    return f"{os.environ['HALLMARK_TOOLS']}/{name}/bin/{program}"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)
