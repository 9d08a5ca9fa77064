"""fleet_launcher.py REPORT COMMAND... runs the command, and writes what it used to REPORT.

Linux starts a child's ru_maxrss at the peak of the process that it was forked from. So programs
are started from this small process, and not from the benchmark, which grows with the fleet.
"""

import os
import sys
import time

if __name__ == "__main__":
    began = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
    wall = time.perf_counter() - began
    with open(sys.argv[1], "w") as report:
        print(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss * 1024 / 1e6, file=report)
    sys.exit(os.waitstatus_to_exitcode(status))
