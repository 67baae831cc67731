"""Takes the code out of a card's or a book's text, so that a model reads only the prose."""

import html
import re
from collections.abc import Callable
from functools import partial

from greenroom.cards.branches import one_branch_of_each, spans, without_spans
from greenroom.cards.template import parse, walk


def _becoming(replacement: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), replacement)


_BREAK = "\0"  # Stands for a block's edge until the white space around it is dealt with.
_MARKUP = (
    _becoming(_BREAK, "html div table details center p br hr h1 h2 h3 h4 h5 h6 blockquote pre")
    | _becoming(_BREAK, "ul ol li dl dt dd tr thead tbody tfoot figcaption fieldset")
    | _becoming(" ", "td th button textarea")
    | _becoming("", "span a b i u s em strong small big sub sup font img del ins iframe canvas")
)
_SIGNS_OF_A_PAGE = frozenset(("html", "div", "span", "table", "details", "iframe", "center"))
# Authors also use these to label prose (<body>, <summary>), so they go only from a web page.
_PAGE_MARKUP = (
    _MARKUP
    | _becoming(_BREAK, "head body title summary section article header footer main nav aside")
    | _becoming(_BREAK, "form select option figure caption legend")
    | _becoming("", "meta link input label code mark audio video source progress meter")
)

# Possessive and bounded, so that no input makes a match backtrack or run far twice.
_ATTRIBUTES = r"""((?:\s*+[\w:@.-]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>]++))?+){0,64}+)"""
_TAG = re.compile(rf"</?([a-z][a-z0-9]*+)(?=[\s/>]){_ATTRIBUTES}\s*+/?>", re.IGNORECASE | re.ASCII)
_ELEMENTS = {
    name: (
        re.compile(rf"<{name}(?=[\s>]){_ATTRIBUTES}\s*+>", re.IGNORECASE | re.ASCII),
        re.compile(rf"</{name}\s*+>", re.IGNORECASE),
    )
    for name in ("script", "style", "svg")
}
_CSS = re.compile(r"(?<!\{)\{\s*+[-\w]++\s*+:|@import|@keyframes|/\*", re.ASCII)
_JAVASCRIPT = re.compile(r"\w\(|\w\s?=|[;{]\s*\n", re.ASCII)
_DOCUMENT = re.compile(r"<html[\s>]", re.IGNORECASE)
_DOCTYPE = re.compile(r"<!doctype[^<>]*+>", re.IGNORECASE)
_HTML_FENCE = re.compile(r"```html\n(.*?)```", re.IGNORECASE | re.DOTALL)
_ENTITY = re.compile(r"&#?\w{1,10};")


def strip_code(text: str) -> str:
    """Removes scripts, styles and template code, and reduces HTML to its text.

    Macros stay, and so do the tags that authors invent, such as `<personality>` and `<START>`.
    """
    return _strip(text, set())


def code_kinds(text: str) -> set[str]:
    """What `strip_code` would remove: "scripts", "styles", "EJS", "template code", "HTML", and
    the "branches" of a conditional but one.
    """
    kinds: set[str] = set()
    _strip(text, kinds)
    return kinds


def _strip(text: str, kinds: set[str]) -> str:
    if "<" not in text and "{" not in text:
        return text
    if (rest := one_branch_of_each(text)) != text:
        kinds.add("branches")
        text = rest
    for kind, remove in _REMOVERS:
        if (rest := remove(text)) != text:
            kinds.add(kind)
            text = rest
    return text


def _without_between(text: str, opening: str, closing: str) -> str:
    return without_spans(text, spans(text, opening, closing))


def _without_elements(text: str, name: str) -> str:
    opening_tag, closing_tag = _ELEMENTS[name]
    code = _CSS if name == "style" else _JAVASCRIPT
    kept, position, scanned, close = [], 0, 0, 0
    while opening := opening_tag.search(text, scanned):
        inside = scanned = opening.end()
        if close <= inside:
            closing = closing_tag.search(text, inside)
            close = closing.end() if closing else len(text) + 1
        following = opening_tag.search(text, inside, close)
        if following or close > len(text):
            # With no closing tag of its own, it is code cut short or a mention in a sentence.
            near = min(inside + 80, following.start() if following else close)
            if not code.search(text, inside, near):
                continue
        scanned = close
        # "<style>Short sentences.</style>" is an instruction about prose.
        if name != "style" or code.search(text, inside, close):
            kept.append(text[position : opening.start()])
            position = close
    return "".join(kept) + text[position:]


def _without_template_code(text: str) -> str:
    text = _without_between(text, "{%", "%}")
    if "{{" not in text:
        return text
    return without_spans(text, ((m.start, m.end) for m in walk(parse(text)) if m.foreign))


def _without_markup(text: str) -> str:
    names = {tag[1].lower() for tag in _TAG.finditer(text)}
    is_page = not names.isdisjoint(_SIGNS_OF_A_PAGE)
    replacements = _PAGE_MARKUP if is_page else _MARKUP
    if replacements.keys().isdisjoint(names):
        return text

    def replace(tag: re.Match[str]) -> str:
        # "<a short summary>" is a placeholder, not a link.
        is_phrase = len(tag[1]) == 1 and tag[2] and "=" not in tag[2]
        return tag[0] if is_phrase else replacements.get(tag[1].lower(), tag[0])

    # Outside a whole document, a comment is an author's way to tell only the model something.
    bare = _without_between(text, "<!--", "-->") if _DOCUMENT.search(text) else text
    bare = _TAG.sub(replace, _DOCTYPE.sub("", bare))
    if bare == text:
        return text
    bare = _ENTITY.sub(lambda entity: html.unescape(entity[0]), bare)
    if not is_page:
        return bare.replace(_BREAK, "\n")
    # Only around tags: elsewhere, indentation may be the structure of an author's YAML.
    blocks = (block.strip() for block in _HTML_FENCE.sub(r"\1", bare).split(_BREAK))
    return "\n".join(filter(None, blocks))


_REMOVERS: tuple[tuple[str, Callable[[str], str]], ...] = (
    ("EJS", partial(_without_between, opening="<%", closing="%>")),
    ("scripts", partial(_without_elements, name="script")),
    ("styles", partial(_without_elements, name="style")),
    ("HTML", partial(_without_elements, name="svg")),
    ("template code", _without_template_code),
    ("HTML", _without_markup),
)
