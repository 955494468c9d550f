"""The manual as Doxygen's pages. cmark-gfm renders the Markdown, so it reads as on GitHub."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from html import escape, unescape
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import search

CMARK = ["cmark-gfm", "--unsafe", *(word for extension in (
    "table", "strikethrough", "autolink", "tasklist", "footnotes") for word in ("-e", extension))]
LINK = re.compile(r'(<\w+\s[^>]*?\b(href|src)=")([^"]*)')
# What Doxygen must see: headings, for its menu and its search, and C++, to link its names.
HEADING_OR_CODE = re.compile(
    r'<h([1-6])>(.*?)</h\1>|<pre><code class="language-cpp">(.*?)</code></pre>', re.DOTALL)
SECTIONS = ["section", "subsection", "subsubsection", "paragraph"]


def github_anchor(title: str, taken: set[str]) -> str:
    plain = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
    anchor, repeats = plain, 0
    while anchor in taken:
        repeats += 1
        anchor = f"{plain}-{repeats}"
    taken.add(anchor)
    return anchor


def verbatim(html: str) -> str:
    """Leaves nothing that Doxygen could take for a command, or for a comment's start or end."""
    html = re.sub(r"[\\@*]|(?<=/)/", lambda found: f"&#{ord(found[0])};", html)
    return f"\\htmlonly[block]\n{html}\n\\endhtmlonly"


def as_title(text: str) -> str:
    return re.sub(r'[\\@&$#<>%"]', r"\\\g<0>", " ".join(text.split()))


class Manual:
    """README.md, the pages beside it and in docs/, and every file that they link to."""

    def __init__(self, root: Path, out: Path) -> None:
        self.root, self.out = root, out
        self.faults: list[str] = []
        self.origins: dict[str, str] = {}  # The project's path for each file of the site.
        self.pages: list[Path] = []
        self.sections: list[search.Entry] = []

    def write(self) -> None:
        """The menu has the pages in the order of the table that ends the README."""
        for folder in ("html", "snippets"):
            (self.out / folder).mkdir(parents=True)
        comments: list[str] = []
        readme = self.root / "README.md"
        listed = re.findall(r"\]\((\S+\.md)\)", readme.read_text("utf-8").rpartition("\n## ")[2])
        for page in [readme, *(self.root / name for name in listed),
                     *sorted(self.root.glob("docs/*.md")), *sorted(self.root.glob("*.md"))]:
            if page.exists():  # Otherwise relink() reports it.
                self.publish(page)
        while len(comments) < len(self.pages):  # A page may link to further ones.
            body = "\n".join(self.commands(self.pages[len(comments)]))
            comments.append(f"/**\n{body}\n*/\n")
        (self.out / "manual.dox").write_text("".join(comments) + search.PAGE, "utf-8")

    def name_of(self, path: Path) -> str:
        """In the characters that Doxygen leaves alone in a page's file name."""
        if path == self.root / "README.md":
            return "index"
        kind, stem = ("page", path.with_suffix("")) if path.suffix == ".md" else ("file", path)
        name = f"{kind}/{stem.relative_to(self.root).as_posix()}"
        name = re.sub(r"[^a-zA-Z0-9/]", lambda found: f"--{ord(found[0]):x}", name)
        return name.replace("/", "-")

    def publish(self, path: Path) -> str:
        """Adds a page, a folder or any other file to the site, and returns its name there."""
        text = None if path.is_dir() else path.read_bytes()
        is_raw = text is not None and (b"\0" in text or path.suffix == ".svg")
        name = self.name_of(path) + (path.suffix if is_raw else ".html")
        if name in self.origins:
            return name
        self.origins[name] = path.relative_to(self.root).as_posix()
        if text is None:
            self.write_listing(name, [
                f'<a href="{quote(self.publish(entry))}">{escape(entry.name)}</a>'
                for entry in sorted(path.iterdir()) if self.is_in_project(entry)])
        elif is_raw:
            shutil.copyfile(path, self.out / "html" / name)
        elif path.suffix == ".md":
            self.pages.append(path)
        else:
            self.write_listing(name, [
                f'<span id="L{number}">{escape(line)}</span>'
                for number, line in enumerate(text.decode(errors="replace").splitlines(), 1)])
        return name

    def write_listing(self, name: str, lines: list[str]) -> None:
        title, body = escape(self.origins[name]), "\n".join(lines)
        (self.out / "html" / name).write_text(
            f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>{title}</title>\n'
            f'<h3><a href="index.html">sluice</a>: {title}</h3>\n<pre>{body}</pre>\n', "utf-8")

    def is_in_project(self, path: Path) -> bool:
        return (path.exists() and path.is_relative_to(self.root)
                and not {"build", ".git", "__pycache__"} & set(path.relative_to(self.root).parts))

    def relink(self, page: Path, link: str) -> str:
        url = urlsplit(unescape(link))
        if url.scheme or url.netloc or not url.path:
            return link
        folder = self.root if url.path.startswith("/") else page.parent
        target = (folder / unquote(url.path).lstrip("/")).resolve()
        if not self.is_in_project(target):
            self.faults.append(f"{page.relative_to(self.root)}: broken link to {link}")
            return ""
        first_line = re.sub(r"^(L\d+)-L\d+$", r"\1", url.fragment)
        return quote(self.publish(target)) + (first_line and f"#{escape(first_line)}")

    def index(self, name: str, html: str) -> None:
        """Adds each section of a page to the search."""
        _, *parts = re.split(r"<h[1-6]>(.*?)</h[1-6]>", html, flags=re.DOTALL)
        titles, anchors = [search.plain_text(title) for title in parts[::2]], set[str]()
        self.sections += [
            search.Entry(f"{name}.html#{github_anchor(title, anchors)}", titles[0], title,
                         search.plain_text(text.replace("</tr>", "·")))
            for title, text in zip(titles, parts[1::2])]

    def commands(self, page: Path) -> Iterator[str]:
        html = subprocess.run([*CMARK, page], stdout=subprocess.PIPE, encoding="utf-8",
                              check=True).stdout
        html = LINK.sub(lambda found: found[1] + self.relink(page, found[3]), html)
        html = html.replace("<table>", '<table class="manual">')
        name, anchors, depth, done = self.name_of(page), set[str](), 0, 0
        self.index(name, html)
        opening = "\\mainpage" if name == "index" else f"\\page {name}"
        if not html.startswith("<h1>"):
            yield f"{opening} {as_title(page.stem)}\n\\details"

        for number, found in enumerate(HEADING_OR_CODE.finditer(html)):
            before, done = html[done:found.start()], found.end()
            if found[3] is not None:
                snippet = self.out / "snippets" / f"{name}-{number}.cpp"
                snippet.write_text(unescape(found[3]), "utf-8")
                yield from (verbatim(before), f"\\include {snippet.name}")
                continue
            title = search.plain_text(found[2])
            anchor = verbatim(f'{before}<a id="{github_anchor(title, anchors)}"></a>')
            if found.start() == 0 and found[1] == "1":
                yield from (f"{opening} {as_title(title)}\n\\details", anchor)
            else:  # Doxygen lets no level be skipped.
                depth = min(max(int(found[1]) - 1, 1), depth + 1, len(SECTIONS))
                yield from (anchor, f"\\{SECTIONS[depth - 1]} {name}-s{number} {as_title(title)}")
        yield verbatim(html[done:])
