"""Builds the site in build/docs, and checks it. scripts/docs runs this."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from html import unescape
from pathlib import Path
from urllib.parse import unquote, urlsplit

import reference
import search
from pages import Manual

ROOT = Path(__file__).resolve().parents[2]
OUT = ROOT / "build/docs"
TITLE_AREA = '<div id="titlearea">'
# A link, which must stay as it is; or code that starts with a name.
LINK_OR_NAME = re.compile(r"<a .*?</a>|<code>(\w+)(?:(?:&lt;|\(|::|\{)[^<]*)?</code>", re.DOTALL)


@cache
def anchors_in(page: Path) -> set[str]:
    return set(re.findall(r'\s(?:id|name)="([^"]*)"', page.read_text("utf-8")))


def finish_pages(site: Path, manual: Manual, names: list[search.Entry]) -> None:
    """Gives each page the search box, and links the names in the manual's text to the reference."""
    # A lower-case word such as `batch` may mean something else.
    links = {name.title: name.link for name in names
             if name.scope == "sluice" and not re.fullmatch("[a-z]+", name.title)}

    def linked(found: re.Match[str]) -> str:
        return f'<a href="{links[found[1]]}">{found[0]}</a>' if found[1] in links else found[0]

    for page in site.glob("*.html"):
        html = page.read_text("utf-8").replace(TITLE_AREA, TITLE_AREA + search.FORM)
        if page.name in manual.origins:
            html = LINK_OR_NAME.sub(linked, html)
        page.write_text(html, "utf-8")


def broken_links(site: Path, origins: dict[str, str], index: list[search.Entry]) -> Iterator[str]:
    """Links to other sites are not followed. `origins` names the Markdown behind a page."""
    for page in sorted(site.glob("*.html")):
        links = re.findall(r'<\w+\s[^>]*?\b(?:href|src|action)="([^"]*)"', page.read_text("utf-8"))
        if page.name == "search.html":
            links += [entry.link for entry in index]
        for link in sorted(set(links)):
            url = urlsplit(unescape(link))
            if url.scheme or url.netloc:
                continue
            target = site / unquote(url.path) if url.path else page
            anchor = unquote(url.fragment) if target.suffix == ".html" else ""
            if not target.is_file() or anchor and anchor not in anchors_in(target):
                name = origins.get(target.name, url.path) + (anchor and f"#{anchor}")
                yield f"{origins.get(page.name, page.name)}: broken link to {name}"


def main() -> int:
    shutil.rmtree(OUT, ignore_errors=True)
    reference.prepare_headers(ROOT / "include", OUT / "include")
    manual = Manual(ROOT, OUT)
    manual.write()

    numbers = re.findall(r"_VERSION_\w+ (\d+)", (ROOT / "include/sluice/version.hpp").read_text())
    doxygen = subprocess.run(["doxygen", ROOT / "docs/site/Doxyfile"], cwd=OUT,
                             env={**os.environ, "SLUICE_VERSION": ".".join(numbers)})

    names = reference.entries(OUT / "xml")
    index = [*manual.sections, *names]
    search.write_index(index, OUT / "html")
    finish_pages(OUT / "html", manual, names)

    faults = [*manual.faults, *broken_links(OUT / "html", manual.origins, index),
              *reference.undocumented(OUT / "xml")]
    if doxygen.returncode != 0:
        faults.append("docs: Doxygen failed; its copies of the headers keep their line numbers")
    if faults:
        print(*faults, sep="\n", file=sys.stderr)
        return 1
    print(f"== docs passed: {(OUT / 'html/index.html').relative_to(ROOT)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
