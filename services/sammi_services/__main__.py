import sys

from sammi_services.cli.main import main

sys.exit(main())
