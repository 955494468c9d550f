"""The API reference: what Doxygen sees of the headers, and which public names lack a comment."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from search import Entry, plain_text

PRIVATE_NAMESPACE = re.compile(r"^namespace (?:sluice::)?(?:detail|platform)\b\S* \{", re.MULTILINE)
# A brace, or a comment or literal in which a brace means nothing.
BRACE = re.compile(r"""[{}]|//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|'[{}"]'""")
# Users call these classes' members, though they never name the classes.
EXPOSED_CLASS = re.compile(
    r"^(?:///.*\n)*template .*\nclass (?:\S+ )?(?:ChannelEnd|ChannelHandle) \{\n(?s:.*?)^\};\n",
    re.MULTILINE)
PRIVATE_SECTION = re.compile(r"^( *) private:\n.*?(?=^\1(?:\};| public:))",
                             re.MULTILINE | re.DOTALL)
# Doxygen 1.9 hides the rest of a private section by itself, but leaves dead links for these.
NESTED_CLASS = re.compile(r"^( +)(?:struct|class) \w+[^;\n]*\{\n.*?^\1\};\n",
                          re.MULTILINE | re.DOTALL)
ASIO_MACRO = re.compile(r"^#define SLUICE_ASIO_.*", re.MULTILINE)
STD_SPECIALISATION = re.compile(r"^template .*\n(?:inline constexpr bool|struct) std::[^{;]*;\n",
                                re.MULTILINE)
OPENING_COMMENT = re.compile(r"\A#pragma once\n\n((?://.*\n)+)")
PUBLIC_SPELLINGS = {"sluice::inline SLUICE_ASIO_FLAVOUR": "sluice",
                    "platform::Thread": "std::thread",
                    "platform::TimePoint": "std::chrono::steady_clock::time_point"}
LABEL = re.compile(r"/// (Returns|Progress|Exceptions|Ordering): +")


def blank(text: str) -> str:
    return "\n" * text.count("\n")


def hide(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: blank(found[0]), text)


def closing_brace(header: str, start: int) -> int:
    """Where the block that is open at `start` ends."""
    depth = 1
    for token in BRACE.finditer(header, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return token.start()
    raise ValueError(f"unbalanced braces after: {header[start:start + 200]}")


def without_private_namespaces(header: str) -> str:
    for opening in reversed(list(PRIVATE_NAMESPACE.finditer(header))):
        end = closing_brace(header, opening.end()) + 1
        body, kept = header[opening.start():end], ""
        if exposed := EXPOSED_CLASS.search(body):
            kept = opening[0] + blank(body[:exposed.start()]) + exposed[0] + "}"
            body = body[exposed.end():]
        header = header[:opening.start()] + kept + blank(body) + header[end:]
    return header


def for_doxygen(header: str) -> str:
    """Each line keeps its number, so that a message names the right one."""
    header = without_private_namespaces(header)
    header = header.replace("/// Not for users", "/// \\private Not for users")
    header = header.replace(" protected:\n", " private:\n")  # For the library's own classes.
    header = PRIVATE_SECTION.sub(lambda section: hide(NESTED_CLASS, section[0]), header)
    header = hide(ASIO_MACRO, hide(STD_SPECIALISATION, header))
    for private, public in PUBLIC_SPELLINGS.items():
        header = re.sub(rf"\b{private}\b", public, header)
    header = OPENING_COMMENT.sub(
        lambda found: "\n/// \\file\n" + re.sub(r"(?m)^//", "///", found[1]), header)
    return LABEL.sub(r"/// \\label{\1} ", header)


def prepare_headers(include: Path, copies: Path) -> None:
    """Copies each public header, and each private one that declares something public."""
    for file in sorted(include.rglob("*.hpp")):
        name, text = file.relative_to(include), for_doxygen(file.read_text("utf-8"))
        is_private = {"detail", "platform"} & set(name.parts)
        if not is_private or re.search(r"^namespace .*\n+(?!\n|\}|class \w+;)", text, re.MULTILINE):
            (copies / name).parent.mkdir(parents=True, exist_ok=True)
            (copies / name).write_text(text, "utf-8")


def text_of(entity: Element, *tags: str) -> str:
    return "".join(text for tag in tags for part in entity.findall(tag)
                   for text in part.itertext()).strip()


def description_of(entity: Element) -> str:
    """Its comment, as one line of plain text."""
    parts = (part for tag in ("briefdescription", "detaileddescription")
             for part in entity.findall(tag))
    markup = "".join(ElementTree.tostring(part, "unicode") for part in parts)
    return plain_text(markup.replace("</title>", ": ").replace("<sp />", " "))


def needs_no_comment(member: Element, scope: str) -> bool:
    """Destructors, copies, moves, friend classes, and whatever is defaulted or deleted."""
    name, arguments = text_of(member, "name"), text_of(member, "argsstring")
    own = scope.rpartition("::")[2]
    copies_or_moves = name in (own, "operator=") and re.match(rf"\((const )?{own} &", arguments)
    is_friend_class = member.get("kind") == "friend" and not arguments
    return bool(name.startswith("~") or copies_or_moves or is_friend_class
                or re.search(r"= ?(default|delete)$", arguments))


def public_names(xml: Path) -> Iterator[tuple[str, Element, Element]]:
    """Each name, with its declaration and the declaration that knows its location."""
    for file in sorted(xml.glob("*.xml")):
        for scope in ElementTree.parse(file).findall("compounddef"):
            kind, prefix = scope.get("kind"), text_of(scope, "compoundname")
            if kind in ("page", "dir") or scope.get("prot", "public") != "public":
                continue
            if kind not in ("file", "namespace"):
                yield prefix, scope, scope
            for member in scope.iter("memberdef"):
                if member.get("prot") != "public" or needs_no_comment(member, prefix):
                    continue
                name = f"{prefix}::{text_of(member, 'name')}"
                yield name, member, member
                for value in member.findall("enumvalue"):
                    yield f"{name}::{text_of(value, 'name')}", value, member


def entries(xml: Path) -> list[Entry]:
    """One for each name that has a comment. An inherited member counts for its base class alone."""
    names = list(public_names(xml))
    classes = {entity.attrib["id"]: name for name, entity, _ in names
               if entity.tag == "compounddef"}
    found: dict[tuple[str, str], Entry] = {}
    for name, entity, _located in names:
        scope, _, title = name.rpartition("::")
        link = entity.attrib["id"] + ".html"
        if entity.tag != "compounddef":
            page, _, anchor = entity.attrib["id"].rpartition("_1")
            scope, link = classes.get(page, scope), f"{page}.html#{anchor}"
        if text := description_of(entity):
            found.setdefault((scope, title), Entry(link, scope, title, text))
    return list(found.values())


def undocumented(xml: Path) -> list[str]:
    """A comment on one overload serves for all."""
    documented: set[str] = set()
    places: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    for name, entity, located in public_names(xml):
        if description_of(entity):
            documented.add(name)
        places[name] += [(at.attrib["file"], int(at.attrib["line"]))
                         for at in located.findall("location")]
    missing = {min(places[name]): name for name in places if name not in documented}
    return [f"include/{file}:{line}: {name} has no /// comment"
            for (file, line), name in sorted(missing.items())]
