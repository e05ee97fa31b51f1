"""The `backgraft` command. Each subcommand's module loads only when it is used."""

import sys

from cyclopts import App

from backgraft.runtime.errors import InputError

app = App(name="backgraft", help="Find small formulas and circuits from examples.")


def main() -> None:
    try:
        app()
    except InputError as error:
        print(f"backgraft: {error}", file=sys.stderr)
        sys.exit(1)
