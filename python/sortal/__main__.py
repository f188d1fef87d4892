"""The `sortal` command."""

import signal
import sys

from ._native import run_command


def main() -> None:
    """Runs the command with this process's arguments, and exits with its status."""
    # Python's own handler would wait for the command to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(run_command(["sortal", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
