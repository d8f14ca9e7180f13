"""What a power loss can cost the embedded Redis, seen in its system calls, since no test can cut the power."""

import os
import re
import subprocess

import httpx

from service import ROOT, child, wait_for


def test_each_write_is_followed_by_a_sync_of_the_file(tmp_path):
    subprocess.run([ROOT / "scripts/need", "strace", "apt-get:strace"], check=True)
    trace, log = tmp_path / "trace", tmp_path / "curfew.log"
    # With -D, curfew is the child and strace ends with it.
    strace = ["strace", "-D", "-f", "-y", "-e", "trace=write,fdatasync", "-o", str(trace)]
    curfew = [os.environ["CURFEW_BIN"], "--listen", "127.0.0.1:0", "--data-dir", str(tmp_path / "data")]

    def calls():
        return re.findall(r"(write|fdatasync)\(\d+<[^>]*\.incr\.aof>", trace.read_text())

    with child([*strace, *curfew], log) as process, httpx.Client(trust_env=False) as http:
        wait_for("curfew to listen", lambda: re.search(r"listening.*address=\S+\s", log.read_text()))
        url = "http://" + re.findall(r"listening.*address=(\S+)", log.read_text())[0]
        wait_for("curfew to be ready", lambda: http.get(f"{url}/readyz").is_success)
        for _ in range(2):
            seen = len(calls())
            assert http.put(f"{url}/v1/cache/k", content="v").is_success
            wait_for("a write, then a sync", lambda seen=seen: re.search("write.*fdatasync", " ".join(calls()[seen:])))
        process.terminate()
        process.wait()
