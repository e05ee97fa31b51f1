"""How `--help` is laid out."""

from typing import Any

from cyclopts.help import DefaultFormatter, HelpPanel


class Rewrapped(DefaultFormatter):
    """The usual panels, without the line breaks of the docstrings that they come from."""

    def __call__(self, console: Any, options: Any, panel: HelpPanel) -> None:
        for entry in panel.entries:
            if text := getattr(entry.description, "primary_renderable", None):
                text.plain = text.plain.replace("\n", " ")
        super().__call__(console, options, panel)
