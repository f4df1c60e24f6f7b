"""Moves a worker's results to the other workers. Usage: retire.py SCHEDULER WORKER_NAME"""

import sys

from distributed import Client

if __name__ == "__main__":
    scheduler, name = sys.argv[1:]
    with Client(scheduler) as client:
        client.retire_workers(names=[name], close_workers=False)
