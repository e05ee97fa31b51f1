import base64
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup

from backgraft.cli.app import main


@pytest.fixture(scope="session")
def command():
    def run(words):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match=r"^0$"):
            patch.setattr("sys.argv", ["backgraft", *words])
            main(words)

    return run


@pytest.fixture(scope="session")
def read_report():
    """A report's elements, the text of each of its tables' rows, and the words in each picture by its description."""

    def read(path):
        page = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
        rows = [[cell.text for cell in row.find_all(["th", "td"])] for row in page.find_all("tr")]
        pictures = {}
        for image in page.find_all("img"):
            drawing = ElementTree.fromstring(base64.b64decode(image["src"].removeprefix("data:image/svg+xml;base64,")))
            pictures[image["alt"]] = [text.text for text in drawing.iterfind(".//{*}text")]
        return SimpleNamespace(page=page, text=page.body.text, rows=rows, pictures=pictures)

    return read
