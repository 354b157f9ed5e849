"""What scripts/with-postgres runs."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from servers import Postgres, free_ports


def main() -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Postgres(free_ports(1)[0], Path(folder))) as postgres,
    ):
        postgres.start()
        return subprocess.call(
            sys.argv[1:], env=os.environ | {"TURNOUT_TEST_POSTGRES": postgres.url("postgres")}
        )


if __name__ == "__main__":
    sys.exit(main())
