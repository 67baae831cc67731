"""The names that `from greenroom import ...` gives."""

from greenroom.cards.card import Card, Persona
from greenroom.engine.chat import Chat, ChatInfo
from greenroom.engine.gates import Gated, Gates
from greenroom.engine.receipts import Receipt
from greenroom.engine.room import Greenroom
from greenroom.engine.running import TurnResult, TurnRun
from greenroom.engine.scenarios import Scenario
from greenroom.engine.settings import Settings
from greenroom.errors import GreenroomError, Rejected
from greenroom.models.endpoint import Endpoint
from greenroom.models.request import Samplers
from greenroom.prompt.authored import Preset
from greenroom.slots.settings import ChatSettings
from greenroom.transcript.messages import Message
from greenroom.worldbook.book import Book, Entry

__all__ = [
    "Book",
    "Card",
    "Chat",
    "ChatInfo",
    "ChatSettings",
    "Endpoint",
    "Entry",
    "Gated",
    "Gates",
    "Greenroom",
    "GreenroomError",
    "Message",
    "Persona",
    "Preset",
    "Receipt",
    "Rejected",
    "Samplers",
    "Scenario",
    "Settings",
    "TurnResult",
    "TurnRun",
]
