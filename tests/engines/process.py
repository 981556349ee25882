"""Starting a server, waiting for it, and ending it."""

import itertools
import json
import os
import signal
import socket
import subprocess
import time
import urllib.request

NUMBERS = itertools.count(1)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def fresh_name():
    return f"s{next(NUMBERS)}"


class Process:
    stop_signal = signal.SIGKILL

    def start(self, command, is_ready, **options):
        """`is_ready` may raise until it is."""
        log = self.folder / "log"
        with log.open("a") as output:
            options |= {"stdout": output, "stderr": output, "cwd": self.folder, "start_new_session": True}
            self.process = subprocess.Popen(list(map(str, command)), **options)
        deadline, last = time.monotonic() + 300, None
        while time.monotonic() < deadline and self.process.poll() is None:
            try:
                is_ready()
                return self
            except Exception as error:
                last = error
                time.sleep(0.2)
        self.stop()
        raise AssertionError(f"it did not start: {last}\n{log.read_text()[-3000:]}")

    def stop(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, self.stop_signal)
        self.process.wait()

    def __exit__(self, *_):
        self.stop()


def call(url, body=None, **headers):
    """The JSON that a server on loopback answers with."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, body, headers), timeout=120) as response:
        return json.load(response)
