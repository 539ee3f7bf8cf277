"""Reads the routines' one description: the annotated headers in ``include/thnn``.

Three kinds of ``/** ... */`` comment count, and each may end with ``@param a, b text`` entries::

    /** @family Title      opens a header; its text and entries hold for the whole file
    /** @module Name       the formula; holds for the prototypes up to the next @module
    /** text               holds for the next prototype alone

The nearest entry for an argument wins, and every argument needs one unless it is ``thnn_unused``.
An argument's C type gives its role, and ``THNN_OPTIONAL`` lets it be absent. An activation with a
line ``@formula name`` gets its entry points from ``tools/activations.py``. A line ``@extension``
marks a module, or a family, that THNN does not have.
"""

import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

INCLUDE = Path(__file__).resolve().parent.parent / "include"
PRIVATE = INCLUDE.parent / "src_c/routines/steps.h"

COMMENT_OR_PROTOTYPE = re.compile(
    r"/\*\*(?P<comment>.*?)\*/|THNN_API\s+thnn_status\s+thnn_(?P<name>\w+)\((?P<list>.*?)\);", re.S
)
DECLARATION = re.compile(r"(?P<optional>THNN_OPTIONAL\s+)?(?P<ctype>\w+)[\s*]+(?P<name>\w+)")
ENTRY = re.compile(r"(?P<names>\w+(?:, \w+)*) (?P<text>.+)")
FORMULA = re.compile(r"^@formula (\w+)$", re.M)


@dataclass(frozen=True)
class Argument:
    """One argument of a routine."""

    c_name: str
    ctype: str
    optional: bool
    text: str

    @property
    def name(self) -> str:
        """The name in Python."""
        return f"{self.c_name}_" if keyword.iskeyword(self.c_name) else self.c_name


@dataclass(frozen=True)
class Comment:
    """A comment's title, its paragraphs, and what it says of each argument."""

    title: str
    paragraphs: list[str]
    entries: dict[str, str]
    formula: str = ""
    is_extension: bool = False


@dataclass(frozen=True)
class Routine:
    """A prototype, with the comments that hold for it."""

    name: str
    arguments: list[Argument]
    family: Comment
    module: Comment
    own: Comment

    @property
    def is_extension(self) -> bool:
        """Whether THNN does not have it."""
        return self.family.is_extension or self.module.is_extension


NO_COMMENT = Comment("", [], {})


def parse_comment(text: str) -> tuple[str, Comment]:
    """Return a comment's tag ("family", "module" or "") and its content."""
    text = re.sub(r"^ *\* ?", "", text.strip(), flags=re.M)
    formula = "".join(FORMULA.findall(text))
    text, extensions = re.subn(r"(?m)^@extension$", "", FORMULA.sub("", text))
    heading = re.match(r"@(family|module) (.*)", text)
    prose, *listed = text[heading.end() if heading else 0 :].split("@param ")
    entries = {}
    for item in listed:
        entry = ENTRY.fullmatch(" ".join(item.split()))
        if not entry:
            raise ValueError(f"cannot read the entry '@param {item}'")
        entries.update(dict.fromkeys(entry["names"].split(", "), entry["text"]))
    paragraphs = [" ".join(part.split()) for part in prose.split("\n\n") if part.strip()]
    tag, title = heading.groups() if heading else ("", "")
    return tag, Comment(title, paragraphs, entries, formula, bool(extensions))


def parse_argument(routine: str, declaration: str, entries: dict[str, str]) -> Argument:
    """Read one declaration of a prototype, and look up its description."""
    found = DECLARATION.fullmatch(declaration.strip())
    if not found:
        raise ValueError(f"{routine}: cannot read the argument '{declaration}'")
    name, ctype = found["name"], found["ctype"]
    if ctype == "thnn_unused":
        return Argument(name, ctype, True, "ignored")
    if name not in entries:
        raise ValueError(f"{routine}: no @param describes '{name}'")
    return Argument(name, ctype, bool(found["optional"]), entries[name])


def parse_header(source: str) -> Iterator[Routine]:
    """Yield the routines of a header. One without an @family comment has none."""
    comments = dict.fromkeys(("family", "module", ""), NO_COMMENT)
    for found in COMMENT_OR_PROTOTYPE.finditer(source):
        if found["comment"]:
            tag, comments[tag] = parse_comment(found["comment"])
        elif comments["family"].title:
            family, module, own = comments.values()
            entries = family.entries | module.entries | own.entries
            name = found["name"]
            arguments = [parse_argument(name, item, entries) for item in found["list"].split(",")]
            yield Routine(name, arguments, family, module, own)
            comments[""] = NO_COMMENT


def read_routines(*, private: bool = False) -> list[Routine]:
    """Return the routines of the API, header by header, and if asked the private ones too."""
    headers = sorted(INCLUDE.glob("thnn/*.h")) + [PRIVATE] * private
    return [routine for path in headers for routine in parse_header(path.read_text("utf-8"))]


def version() -> str:
    """Return the version of the library, which is the package's too."""
    return re.findall(r'THNN_VERSION "(.*)"', (INCLUDE / "thnn/core.h").read_text("utf-8"))[0]
