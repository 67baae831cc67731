"""What must hold between two moves."""

import json
from collections import Counter

from greenroom.errors import NotFound
from greenroom.store.tables import metadata
from greenroom.story.envelope import ENVELOPE
from tests.simulation.markers import markers_in
from tests.simulation.oracle import reading
from tests.simulation.stage import REMEMBERING, Fault, origins
from tests.support import connect


async def transcript(stage, seat, chat, *possible):
    """The chat is one of those trees, and the oracle goes on from that one."""
    messages = await chat.messages(limit=1000)
    seen = [reading(message) for message in messages]
    for tree in possible:
        if seen == [node.reading for node in tree.path]:
            seat.tree = tree
            for node, message in zip(tree.path, messages, strict=True):
                if stage.ids.setdefault(node.key, message.id) != message.id:
                    raise Fault("a message changed its id", node.key)
            return
    wanted = [node.reading for node in possible[-1].path]
    raise Fault("the kept path is wrong", f"it ends {seen[-2:]}, and should end {wanted[-2:]}")


async def derived(seat, chat, dice):
    """Gives the state."""
    state = await chat.state()
    if broken := [name for name, shown in state.items() if "error" in shown]:
        raise Fault("state cannot be read", str(broken))
    if leaked := markers_in(json.dumps(state)) - seat.tree.kept:
        holders = [name for name in state if markers_in(json.dumps(state[name])) & leaked]
        raise Fault(
            f"text that is not kept is in the state of {holders[0]}",
            _sighting(leaked, json.dumps(state)),
        )
    if dice.random() < 0.3:
        await _recall(seat, chat, dice)
    if seat.corrections and dice.random() < 0.3:
        await _correction(seat, chat, *dice.choice(list(seat.corrections.items())))
    return state


async def _recall(seat, chat, dice):
    tree = seat.tree
    every = tree.outdated | tree.markers_on(list(tree.nodes.values()))
    dropped = sorted(every - tree.kept)[-4:]
    said = sorted(tree.kept - tree.notes.keys())
    wanted = dice.sample(said, min(len(said), 1))
    hits = await chat.recall(" ".join(dropped + wanted))
    found = markers_in(" ".join(hit.text for hit in hits))
    if leaked := found - tree.kept:
        raise Fault("text that is not kept was recalled", origins(leaked))
    if lost := set(wanted) - found:
        raise Fault("kept text cannot be recalled", origins(lost))


async def _correction(seat, chat, place, correction):
    (collection, item), (word, added) = place, correction
    try:
        items = {shown["id"]: shown for shown in await chat.derived(collection).items()}
    except NotFound:
        return  # The scenario has changed.
    due = word in seat.tree.kept if added else item in items
    if due and word not in json.dumps(items.get(item)):
        raise Fault("a correction was lost", f"{origins([word])}, in {collection}")


async def delivered(stage, seat, chat):
    """Once the chat has caught up, a memory service holds each kept exchange, and once."""
    if stage.cast.memory == "builtin" or seat.scenario not in REMEMBERING:
        return
    held, tree = stage.service.markers_of(seat.id), seat.tree
    if leaked := held.keys() - tree.kept:
        raise Fault("the memory service holds text that is not kept", origins(leaked))
    if doubled := [word for word, times in held.items() if times > 1]:
        raise Fault("the memory service was told twice", origins(doubled))
    shown = [node for node in tree.path if not node.hidden]
    while shown and not (shown[-1].role == "assistant" and shown[-1].status == "complete"):
        shown.pop()
    if not any(node.role == "user" for node in shown):
        return
    if missing := tree.markers_on(shown) - tree.notes.keys() - held.keys():
        [delivery] = (await chat.state())["memory"]["deliveries"]
        if not delivery["held_messages"]:
            raise Fault("the memory service was not told", origins(missing))


def store(stage, seat):
    """No message is lost or doubled on any branch."""
    with connect(stage.settings) as db:
        table = metadata.tables["messages"]
        rows = {row.id: row for row in db.execute(table.select().filter_by(chat_id=seat.id))}
    nodes = seat.tree.nodes
    stored = Counter(
        (reading(r), r.parent_id and reading(rows[r.parent_id])) for r in rows.values()
    )
    wanted = Counter((n.reading, n.parent and nodes[n.parent].reading) for n in nodes.values())
    if stored != wanted:
        raise Fault("the tree is wrong", f"lost {wanted - stored}, extra {stored - wanted}")


def no_story_on(stage, seat, message_id):
    """The state would not show it: a turn without a reply is left out when the story is read."""
    with connect(stage.settings) as db:
        table = metadata.tables["records"]
        on_it = table.select().filter_by(chat_id=seat.id, anchor_id=message_id, kind=ENVELOPE)
        if db.execute(on_it).first():
            raise Fault("a failed turn stored its story")


def purged(stage, chat_id, words):
    with connect(stage.settings) as db:
        for table in metadata.tables.values():
            if "chat_id" not in table.c:
                continue
            for row in db.exec_driver_sql(
                f"SELECT * FROM {table.name} WHERE chat_id = '{chat_id}'"
            ):
                if held := markers_in(text := repr(tuple(row))) & words:
                    where = f"{table.name} {getattr(row, 'kind', '')}".strip()
                    raise Fault(f"deleted text is still in {where}", _sighting(held, text))


async def ledger(stage, *, owed_before=None):
    """It has a line for each call; after a crash, for each that was made before that time."""
    lines, made = len(await stage.room.ledger(limit=1_000_000)), len(stage.calls)
    least = made if owed_before is None else sum(at < owed_before for at, _ in stage.calls)
    if not least - stage.billed <= lines <= made - stage.billed:
        raise Fault("the ledger is wrong", f"{lines} lines for {made - stage.billed} calls")
    stage.billed = made - lines


def _sighting(words, text):
    at = text.lower().find(min(words).lower())
    return f"{origins(words)}, in ...{text[max(at - 120, 0) : at + 30]}..."
