"""Starts the programs that make a client's calls on request.

A driver reads one line of JSON for each call, and answers with a line that has `result`, or `error`, and the number of
`warnings` that the client logged. When its loader runs it writes `{"loading": true}`, and reads what to do from the
next line. Times are Unix milliseconds, bytes are `{"$bytes": hex}`, maps are lists of pairs, and a miss is "$miss".
"""

import json
import queue
import subprocess
import sys
import threading
from pathlib import Path

from service import TIMEOUT_S

CLIENTS = Path(__file__).resolve().parents[1]
JAVA = ["java", "-cp", f"{CLIENTS}/java/checks/target/*"]
COMMANDS = {
    "java": [*JAVA, "-XX:TieredStopAtLevel=1", "dev.curfew.checks.Driver"],
    "python": [sys.executable, CLIENTS / "python/tests/driver.py"],
    "python-async": [sys.executable, CLIENTS / "python/tests/driver.py", "async"],
    "node": ["node", CLIENTS / "node/test/driver.js"],
}


class Driver:
    def __init__(self, name):
        self.process = subprocess.Popen(COMMANDS[name], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
        self.lines = queue.Queue()
        self.busy = False
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        for line in self.process.stdout:
            self.lines.put(line)
        self.lines.put("")

    def send(self, message):
        self.busy = True
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def receive(self):
        line = self.lines.get(timeout=2 * TIMEOUT_S)
        assert line, "the driver ended"
        message = json.loads(line)
        self.busy = "loading" in message
        return message

    def call(self, call, **fields):
        self.send({"call": call, "with": {}, **fields})
        answer = self.receive()
        assert "result" in answer, answer
        return answer["result"]

    def stop(self):
        self.process.kill()
        self.process.wait()
