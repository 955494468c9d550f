"""The index that search.js reads: the manual's sections and the reference's public names."""

import json
import re
from collections.abc import Iterable
from html import unescape
from pathlib import Path
from typing import NamedTuple

FORM = ('<form id="search" action="search.html" role="search">'
        '<input name="q" type="search" placeholder="Search" aria-label="Search"></form>')
PAGE = """/**
\\page search Search
\\htmlonly[block]
<div id="results"></div>
<script src="search-index.js"></script>
<script src="search.js"></script>
\\endhtmlonly
*/
"""


class Entry(NamedTuple):
    link: str
    scope: str  # A section's page, or a name's class or namespace.
    title: str
    text: str


def plain_text(markup: str) -> str:
    return " ".join(unescape(re.sub(r"<[^>]*>", "", markup)).split())


def write_index(entries: Iterable[Entry], site: Path) -> None:
    """As a script, since a page that was opened from a file may not fetch JSON."""
    index = json.dumps([entry._asdict() for entry in entries], indent=0)
    (site / "search-index.js").write_text(f"const searchIndex = {index};\n", "utf-8")
