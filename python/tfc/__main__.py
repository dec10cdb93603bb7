"""The `tfc` command."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "tfc"
    # Python ignores these signals, which the command would inherit.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(program, ["tfc", *sys.argv[1:]])


if __name__ == "__main__":
    main()
