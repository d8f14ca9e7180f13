"""Runs a command beside a Curfew of its own, which has a test clock and whose address is in CURFEW_URL."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stdout

from service import running_service

# The servers' logs are printed when they stop, and would bury the command's own output.
with redirect_stdout(io.StringIO()), running_service("--test-clock") as service:
    status = subprocess.run(sys.argv[1:], env={**os.environ, "CURFEW_URL": service.url}, check=False).returncode
sys.exit(status)
