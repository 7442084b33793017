import sys

from warpmix.cli import main

sys.exit(main())
