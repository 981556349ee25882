"""Verifies a certificate offline."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hallmark._native import HallmarkError


@dataclass(frozen=True)
class Verification:
    """`details` is what `hallmark verify --format json` prints."""

    passed: bool
    details: dict[str, Any]

    def __bool__(self) -> bool:
        return self.passed


def verify(
    bundle: dict[str, Any] | str | os.PathLike[str], key: str, *, data: str | os.PathLike[str] | None = None
) -> Verification:
    """Verifies a bundle, or the file of one, with the verifier key that you trust.

    With `data`, it also checks that this table is the snapshot which was certified.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bundle.json") if isinstance(bundle, dict) else Path(bundle).absolute()
        if isinstance(bundle, dict):
            path.write_text(json.dumps(bundle))
        options = [f"--key={key}", "--format=json", *([] if data is None else [f"--data={os.fspath(data)}"])]
        ran = subprocess.run([sys.executable, "-P", "-m", "hallmark", "verify", path, *options], capture_output=True)
    if ran.returncode not in (0, 1) or not ran.stdout:
        raise HallmarkError(ran.stderr.decode().strip().removeprefix("error: "))
    return Verification(ran.returncode == 0, json.loads(ran.stdout))
