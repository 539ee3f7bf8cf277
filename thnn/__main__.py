"""`python -m thnn`."""

import sys

from thnn.cli import main

sys.exit(main())
