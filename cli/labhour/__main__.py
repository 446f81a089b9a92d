import sys

from labhour.main import main

sys.exit(main())
