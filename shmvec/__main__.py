"""`python -m shmvec`."""

import sys

from shmvec.cli import main

sys.exit(main())
