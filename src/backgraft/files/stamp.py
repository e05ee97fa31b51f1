"""What every JSON file of ours starts with, so that later releases can tell what it is."""

import msgspec


class Stamp(msgspec.Struct):
    format: str = ""
    version: int = 0
