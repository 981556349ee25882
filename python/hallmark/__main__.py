"""The `hallmark` command."""

import signal
import sys

from hallmark import _native


def main() -> None:
    # Python's own handler would hold Ctrl-C back until the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["hallmark", *sys.argv[1:]], sys.executable))


if __name__ == "__main__":
    main()
