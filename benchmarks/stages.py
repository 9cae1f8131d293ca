"""Runs all of ``dvc repro`` with an empty cache, and prints each stage's time and peak memory."""

import sys
import time
from collections import defaultdict
from contextlib import suppress

import psutil
from common import fresh_cache

if __name__ == "__main__":
    seconds, peak = defaultdict(float), defaultdict(int)
    with fresh_cache():
        dvc, start = psutil.Popen(["dvc", "repro", "--force"]), time.monotonic()
        last = start
        while dvc.poll() is None:
            time.sleep(0.5)
            now = time.monotonic()
            with suppress(psutil.Error):  # A process may end while it is looked at.
                processes = dvc.children(recursive=True)
                commands = (" ".join(process.cmdline()).partition("-m wrbmlib.")[2] for process in processes)
                if stage := next(filter(None, commands), None):
                    seconds[stage] += now - last
                    peak[stage] = max(peak[stage], sum(process.memory_info().rss for process in processes))
            last = now
    for stage in seconds:
        print(f"{stage:40} {seconds[stage] / 60:5.1f} min {peak[stage] / 1e9:5.1f} GB")
    print(f"{'in all':40} {(last - start) / 60:5.1f} min")
    sys.exit(dvc.returncode)
