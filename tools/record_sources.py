"""Records the installed env sources as ones that the kernels match.

Run it, then the tests, and commit an entry only if that env's tests pass:

    python tools/record_sources.py [KERNEL ...]
"""

import json
import sys
from importlib.metadata import version

from shmvec.envs import catalogue
from shmvec.kernels import sources


def main(kernels: list[str]) -> None:
    for folder, twins in catalogue.families().items():
        path = folder / catalogue.VERIFIED
        table = json.loads(path.read_text())
        for twin in (*twins, *catalogue.joint_twins_in(folder)):
            if not kernels or twin.kernel in kernels:
                for module in twin.modules:
                    digest = sources.read(module).digest
                    table.setdefault(module, {}).setdefault(digest, version(twin.package))
        path.write_text(json.dumps(table, indent=2, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
