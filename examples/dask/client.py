"""Counts primes on a Dask cluster. Usage: client.py SCHEDULER

Nothing here deals with a worker's death: the scheduler has the others compute again what was lost.
"""

import math
import sys

from distributed import Client, as_completed

LIMIT = 2_000_000
BLOCK = 20_000


def count_primes(start: int) -> int:
    """Count the primes in one block, the slow way."""
    numbers = range(max(start, 2), start + BLOCK)
    return sum(all(n % divisor for divisor in range(2, math.isqrt(n) + 1)) for n in numbers)


def main(scheduler: str) -> None:
    with Client(scheduler) as client:
        counts = client.map(count_primes, range(0, LIMIT, BLOCK))
        total = client.submit(sum, counts)
        for done, _ in enumerate(as_completed(counts), start=1):
            if done % 20 == 0:
                print(f"{done} of {len(counts)} blocks", flush=True)
        print(f"{total.result()} primes below {LIMIT}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
