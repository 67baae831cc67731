"""A message's index record: all that is needed to load it without reading or embedding it."""

from zlib import crc32

from greenroom.search import Document, encode_terms, terms_are_current
from greenroom.transcript.messages import Message
from greenroom.transcript.records import Record, piece

KIND = "search"


def document_of(message: Message) -> Document:
    terms = encode_terms(message.text)
    return Document(message.id, message.position, message.name, message.created, terms)


def to_record(message: Message, vectors: bytes | None, embedder: str | None) -> Record:
    terms = encode_terms(message.text)
    blob = terms + (vectors or b"")
    data = [message.name, message.created, len(terms), crc32(blob), tag(embedder) if vectors else 0]
    return piece(KIND, message, data, blob=blob)


def from_record(record: Record, embedder_tag: int) -> Document | None:
    """None where it is damaged or outdated. It is then made again from the message."""
    match record.data, record.blob:
        case [str(name), float(time) | int(time), int(size), checksum, made_by], bytes(blob):
            if crc32(blob) == checksum and terms_are_current(blob):
                vectors = blob[size:] if made_by == embedder_tag != 0 else None
                return Document(record.anchor, record.last, name, time, blob[:size], vectors)
    return None


def tag(embedder: str | None) -> int:
    return crc32(embedder.encode()) if embedder else 0
