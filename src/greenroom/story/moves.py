"""What the player's words were read to mean, for turns that have no stored envelope."""

import hashlib
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass

from greenroom.models.tasks import Helper
from greenroom.story.envelope import Envelope, Move
from greenroom.story.past import Exchange, Past
from greenroom.story.settling import Table
from greenroom.story.world import Intent


@dataclass(frozen=True, slots=True)
class NotingTable(Table):
    """An edit elsewhere outdates a turn's envelope, but not the reading of its unchanged words."""

    moves: MutableMapping[str, Move]

    async def play(
        self,
        envelope: Envelope,
        exchange: Exchange,
        helper: Helper | None,
        *,
        intent: Intent | None = None,
        dice: bool = True,
    ) -> Envelope:
        played = await Table.play(self, envelope, exchange, helper, intent=intent, dice=dice)
        if helper and (outcome := played.world.outcome):
            wording = _wording(exchange.said.id, exchange.said.text)
            self.moves[wording] = Move(intent=outcome.intent, rolled=dice)
        return played


def restore_moves(past: Past, moves: MutableMapping[str, Move]) -> None:
    """Gives the unplayed turns their intents. The candidate has those from before a restart."""
    if past.unplayed and (candidate := past.candidate):
        moves.update(candidate.moves)
    for exchange in filter(None, [*past.unplayed, past.live]):
        move = moves.get(_wording(exchange.said.id, exchange.said.text))
        if move and exchange.intent is None and (move.rolled or exchange.replies):
            exchange.intent, exchange.rolled = move.intent, move.rolled


def moves_in(past: Past, moves: Mapping[str, Move]) -> dict[str, Move]:
    wordings = (_wording(*message) for message in past.texts.items())
    ahead = past.unplayed or past.unsaved
    return {wording: moves[wording] for wording in wordings if wording in moves} if ahead else {}


def _wording(message_id: str, text: str) -> str:
    return hashlib.sha256(f"{message_id} {text}".encode()).hexdigest()[:24]
