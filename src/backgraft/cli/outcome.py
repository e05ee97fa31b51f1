"""What a command tells beside its result: remarks on standard error, and its exit status."""

import sys

BAD_INPUT = 1
WRONG = 3  # a search that ends with errors, or a circuit that fails its check
INTERRUPTED, BROKEN_PIPE = 130, 141  # the statuses that shells give these signals


def say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)
