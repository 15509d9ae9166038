"""The `scoresweep` program."""

import gc
from typing import NoReturn


def main() -> NoReturn:
    """Run the command line, which is imported only once the collector is set."""
    # Importing makes many objects and no garbage, so collect seldom.
    gc.set_threshold(200_000)
    from scoresweep import cli

    cli.main()


if __name__ == "__main__":
    main()
