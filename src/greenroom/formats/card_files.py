"""A card in its containers: JSON, PNG and CHARX."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from greenroom.cards.card import Card
from greenroom.errors import InvalidFile, InvalidInput, TooLarge
from greenroom.formats import archive, json_text
from greenroom.formats.avatars import as_avatar, plain_avatar
from greenroom.formats.card_json import Spec, card_document, is_card, read_card
from greenroom.formats.imported import ImportedCard
from greenroom.formats.json_text import Object, as_list, as_object
from greenroom.formats.png import TextChunk, with_text
from greenroom.worldbook.book import Book

Container = Literal["png", "json", "charx"]

NO_CARD_IN_PICTURE = (
    "It is a picture with no character card inside. Chat apps and picture editors remove the "
    "card, so download the original PNG, or use the card's JSON."
)
_EMBEDDED = "embeded://"  # The specification's own spelling.
_ICON_PATH = "assets/icon/images/main.png"
_ASSET_KEYWORD = "chara-ext-asset_:"
_PNG_ASSETS = "png-assets/"


def read_png_card(picture: bytes, texts: Mapping[str, TextChunk], title: str) -> ImportedCard:
    keywords = [keyword for keyword in ("ccv3", "chara") if keyword in texts]
    if not keywords:
        raise InvalidFile(NO_CARD_IN_PICTURE)
    try:
        imported = _card(chunk_document(texts[keywords[0]]), title)
    except InvalidFile as error:
        if len(keywords) == 1:
            raise
        imported = _card(chunk_document(texts["chara"]), title)
        imported = _warned(imported, f"The card's older copy is used. In its V3 copy: {error}")
    assets = {
        archive.inner_path(_PNG_ASSETS + keyword.removeprefix(_ASSET_KEYWORD)): _unbase64(
            text.payload
        )
        for keyword, text in texts.items()
        if keyword.startswith(_ASSET_KEYWORD) and text.kind == b"tEXt"
    }
    return _with_assets(replace(imported, avatar=picture), assets)


def read_charx(data: bytes, title: str) -> ImportedCard:
    files = archive.unpack(data)
    if "card.json" not in files:
        raise InvalidFile(
            'It is an archive with no "card.json" at its top, so it is no CHARX card. Unpack it '
            "and import the files inside."
        )
    imported = _card(json_text.load(files.pop("card.json")), title)
    if "module.risum" in files:
        imported = _warned(imported, "Its RisuAI module is kept for export, but not run.")
    return with_icon(_with_assets(imported, files))


def with_icon(imported: ImportedCard) -> ImportedCard:
    """Takes the avatar from a V3 card's icon, where the file holds it. No URL is fetched."""
    icon = _main_icon(as_object(imported.card.extra.get("data")))
    try:
        return replace(imported, avatar=_icon_picture(icon, imported.assets))
    except (InvalidFile, TooLarge) as error:
        return _warned(imported, f"The card's icon is not used. {error}")


def chunk_document(chunk: TextChunk) -> Any:
    text = chunk.read().strip()
    return json_text.load(text if text.startswith(b"{") else _unbase64(text))


def write_card(
    card: Card,
    *,
    book: Book | None = None,
    avatar: bytes | None = None,
    assets: Mapping[str, bytes] | None = None,
    spec: Spec = "v3",
    container: Container = "png",
) -> bytes:
    """The card as a file. A PNG gets a plain picture where there is no avatar."""
    document = card_document(card, book, spec)
    if container == "json":
        return json_text.dump(document, indent=2) + b"\n"
    if container == "charx":
        if spec != "v3":
            raise InvalidInput("CHARX holds only V3 cards. Choose V3, or export a PNG or JSON.")
        return _charx(document, avatar, dict(assets or {}))
    texts = {"chara": json_text.dump(document | {"spec": "chara_card_v2", "spec_version": "2.0"})}
    if spec == "v3":
        texts["ccv3"] = json_text.dump(document)
    for path, content in (assets or {}).items():
        if path.startswith(_PNG_ASSETS):
            texts[_ASSET_KEYWORD + path.removeprefix(_PNG_ASSETS)] = content
    picture = as_avatar(avatar) if avatar else plain_avatar(card.name)
    return with_text(picture, {keyword: base64.b64encode(text) for keyword, text in texts.items()})


def _charx(document: Object, avatar: bytes | None, files: dict[str, bytes]) -> bytes:
    data = document["data"]
    icon = _main_icon(data)
    try:
        current = _icon_picture(icon, files)
    except InvalidFile, TooLarge:
        current = None
    if avatar and (picture := as_avatar(avatar)) != current:
        files[_ICON_PATH] = picture
        ours = {"type": "icon", "uri": _EMBEDDED + _ICON_PATH, "name": "main", "ext": "png"}
        others = [asset for asset in as_list(data.get("assets")) if asset is not icon]
        data["assets"] = [ours, *others]
    return archive.pack(files | {"card.json": json_text.dump(document, indent=2)})


def _card(document: Any, title: str) -> ImportedCard:
    if not is_card(document):
        raise InvalidFile("What it holds is no character card. Export the card again.")
    return read_card(document, title)


def _main_icon(data: Object) -> Object:
    icons = [
        asset for asset in as_list(data.get("assets")) if as_object(asset).get("type") == "icon"
    ]
    return min(icons, key=lambda icon: icon.get("name") != "main", default={})


def _icon_picture(icon: Object, files: Mapping[str, bytes]) -> bytes | None:
    uri = str(icon.get("uri"))
    if uri.startswith("data:"):
        return as_avatar(_unbase64(uri.partition(",")[2].encode()))
    scheme, _, path = uri.partition("://")
    return as_avatar(files[path]) if scheme in ("embeded", "embedded") and path in files else None


def _unbase64(text: bytes) -> bytes:
    try:
        return base64.urlsafe_b64decode(text + b"==")
    except ValueError:
        raise InvalidFile("The data inside it is damaged. Download or export it again.") from None


def _with_assets(imported: ImportedCard, assets: dict[str, bytes]) -> ImportedCard:
    imported = replace(imported, assets=assets)
    if len(assets) <= 1:
        return imported
    return _warned(imported, f"Its {len(assets):,} files are kept for export. Only an icon shows.")


def _warned(imported: ImportedCard, warning: str) -> ImportedCard:
    return replace(imported, warnings=(*imported.warnings, warning))
