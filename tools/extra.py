"""Prints the requirements of one of the installed shmvec's extras: `python tools/extra.py test`."""

import re
import sys
from importlib.metadata import requires

for requirement in requires("shmvec") or ():
    package, _, marker = requirement.partition(";")
    marker, found = re.subn(rf"""(and )?extra == ["']{sys.argv[1]}["']""", "", marker)
    if found:
        print(f"{package};{marker}" if marker.strip() else package)
