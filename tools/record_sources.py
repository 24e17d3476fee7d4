"""Records the installed Gymnasium's env sources as ones that the kernels match.

Run it, then the tests, and commit an entry only if that env's tests pass:

    python tools/record_sources.py [KERNEL ...]
"""

import json
import sys

import gymnasium

from shmvec.kernels import catalogue, stock


def main(kernels: list[str]) -> None:
    table = json.loads(stock.DIGESTS.read_text())
    for twin in catalogue.twins().values():
        if not kernels or twin.kernel in kernels:
            for module in stock.sources(stock.module_of(twin)[0]):
                table.setdefault(module, {}).setdefault(stock.digest(module), gymnasium.__version__)
    stock.DIGESTS.write_text(json.dumps(table, indent=2, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
