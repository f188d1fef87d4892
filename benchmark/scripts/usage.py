"""Runs a command, and writes its exit status, seconds and peak megabytes to a file: usage.py FILE COMMAND..."""

import os
import sys
import time

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds, megabytes = time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
with open(sys.argv[1], "w") as file:
    file.write(str([os.waitstatus_to_exitcode(status), seconds, megabytes]))
