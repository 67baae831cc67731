"""Small files of our own, built as other tools build theirs."""

import base64
import io
import json
import zipfile
import zlib

from PIL import Image

from greenroom.formats import read_file

BOOK = {"name": "Tower", "entries": [{"keys": ["door"], "content": "It seals at midnight."}]}
HEADER = {"user_name": "Sam", "character_name": "Lia", "chat_metadata": {}}


def v2(**data):
    fields = {"name": "Lia", "description": "An archivist.", "first_mes": "Hello."} | data
    return {"spec": "chara_card_v2", "spec_version": "2.0", "data": fields}


def encoded(document):
    return json.dumps(document).encode()


def read_json(document, filename="file.json"):
    return read_file(encoded(document), filename)


def picture(kind="PNG", colour="teal"):
    saved = io.BytesIO()
    Image.new("RGB", (4, 6), colour).save(saved, kind)
    return saved.getvalue()


def chunk(kind, payload):
    return len(payload).to_bytes(4) + kind + payload + zlib.crc32(kind + payload).to_bytes(4)


def text_chunk(keyword, document):
    return chunk(b"tEXt", keyword + b"\0" + base64.b64encode(encoded(document)))


def png(*chunks, after_pixels=True):
    plain = picture()
    place = -12 if after_pixels else 33
    return plain[:place] + b"".join(chunks) + plain[place:]


def zipped(files, method=zipfile.ZIP_DEFLATED):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", method) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return saved.getvalue()


def said(text, name="Lia", **fields):
    return {"name": name, "is_user": name == "Sam", "mes": text} | fields


def jsonl(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
