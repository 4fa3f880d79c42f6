"""XML as people write it. Prefixes stay in the tags, so one that was never declared does no harm."""

import codecs
import contextlib
import re
from xml.etree import ElementTree
from xml.parsers import expat

from taichi_phys.geometry.formats import Malformed, decoded

ASIDES = re.compile(
    r"<(?:(!\[CDATA\[.*?(?:]]>|\Z))|!--.*?(?:-->|\Z)|\?xml\s[^<>]*>|!DOCTYPE[^<>\[]*>)", re.DOTALL
)
"""ROS accepts '--' in a comment, and a declaration that is not first. A strict parser must not see them."""

CUT_SHORT = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}


class Element(ElementTree.Element):
    line: int


def parse(data: bytes) -> Element:
    parser, builder = expat.ParserCreate(), ElementTree.TreeBuilder(Element)

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = builder.start(tag, attributes)
        assert isinstance(element, Element)
        element.line = parser.CurrentLineNumber

    def refuse_definitions(*_: object) -> None:
        raise Malformed(
            f"defines XML entities or a DTD at line {parser.CurrentLineNumber}, which can grow without "
            "limit or read other files. Write their values out, and remove the <!DOCTYPE>."
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse_definitions
    text = ASIDES.sub(
        lambda aside: aside[0] if aside[1] else "\n" * aside[0].count("\n"), _text(data).rstrip("\0")
    )
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        if error.code in CUT_SHORT:
            raise Malformed(f"is cut short at line {error.lineno}. Copy or export it again.") from None
        cause = expat.errors.messages[error.code]
        raise Malformed(f"is not XML at line {error.lineno}: {cause}. Mend it, or export it again.") from None
    root = builder.close()
    assert isinstance(root, Element)
    return root


def children(parent: ElementTree.Element, *tags: str) -> list[Element]:
    """Those directly under it, in the file's order."""
    return [child for child in parent if child.tag in tags and isinstance(child, Element)]


def _text(data: bytes) -> str:
    """Editors change the encoding and leave the declaration, so that is believed only if UTF-8 fails."""
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        declared = re.findall(r"""<\?xml[^<>]*encoding\s*=\s*["']([\w-]+)""", data[:200].decode("latin-1"))
        for encoding in "utf-8", *(name for name in declared if not name.lower().startswith("utf")), "cp1252":
            with contextlib.suppress(UnicodeError, LookupError):
                return decoded(data.decode(encoding).encode())
    return decoded(data)
