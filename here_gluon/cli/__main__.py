"""`python -m here_gluon.cli`."""

import sys

from here_gluon.cli import main

sys.exit(main())
