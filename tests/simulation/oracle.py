"""What a chat should hold, worked out from the documented rules and nothing of the engine's."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from tests.simulation.markers import markers_of


class Node(NamedTuple):
    key: str
    parent: str | None
    role: str
    text: str
    status: str = "complete"
    hidden: bool = False
    ever: frozenset = frozenset()
    """The markers of its earlier wordings, and of its reasoning."""

    @property
    def reading(self):
        return reading(self)


def reading(message):
    """What a player sees of a message. Where a continued reply gets its space is left open."""
    return message.role, message.text.replace(" ", ""), message.status, message.hidden


@dataclass(frozen=True)
class Tree:
    nodes: dict = field(default_factory=dict)
    """By key, oldest first."""
    leaf: str | None = None
    moves: int = 0
    """How often the end of the kept path has changed."""
    edits: int = 0
    outdated: frozenset = frozenset()
    """The markers of text that was edited, hidden or deleted, which a repair may be shown."""
    deleted: frozenset = frozenset()
    played_past: frozenset = frozenset()
    """The markers of all that has ever been older than the newest group."""
    notes: dict = field(default_factory=dict)
    """The marker of each correction, with the message that it hangs on, if any."""

    @cached_property
    def path(self):
        return self.path_to(self.leaf)

    @cached_property
    def kept(self):
        """The markers that a helper may read, and that state and recall may show."""
        last = self.nodes.get(self.leaf)
        unfinished = last and last.role == "assistant" and last.status != "complete"
        return self.markers_on(self.path[:-1] if unfinished else self.path)

    def path_to(self, key):
        path = []
        while key:
            path.append(self.nodes[key])
            key = path[-1].parent
        return path[::-1]

    def markers_on(self, path):
        keys = {None, *(node.key for node in path)}
        notes = frozenset(word for word, anchor in self.notes.items() if anchor in keys)
        return notes.union(*(markers_of(node.text) for node in path if not node.hidden))

    def add(self, node, *, keep=True):
        tree = replace(self, nodes={**self.nodes, node.key: node})
        return tree.select(node.key) if keep else tree

    def select(self, key):
        path = self.path_to(key)
        newest = max((at for at, node in enumerate(path) if node.role == "user"), default=0)
        past = self.played_past.union(*(markers_of(node.text) for node in path[:newest]))
        return replace(self, leaf=key, moves=self.moves + 1, played_past=past)

    def newest_after(self, key):
        family = [key]
        for node in self.nodes.values():
            if node.parent in family:
                family.append(node.key)
        return family[-1]

    def edit(self, key, **values):
        old = self.nodes[key]
        was = markers_of(old.text)
        new = old._replace(**values)
        new = new._replace(ever=new.ever | old.ever | was)
        has_child = any(node.parent == key for node in self.nodes.values())
        return replace(
            self,
            nodes={**self.nodes, key: new},
            moves=self.moves + (key == self.leaf),
            edits=self.edits + 1,
            outdated=self.outdated | was,
            played_past=self.played_past | (markers_of(new.text) if has_child else frozenset()),
        )

    def delete(self, key):
        doomed, tree = self.nodes[key], self
        if key == self.leaf:
            place = (doomed.parent, doomed.role)
            swipes = [k for k, n in self.nodes.items() if (n.parent, n.role) == place and k != key]
            tree = self.select(swipes[-1] if swipes else doomed.parent)
        nodes = {
            other: node._replace(parent=doomed.parent) if node.parent == key else node
            for other, node in self.nodes.items()
            if other != key
        }
        return replace(
            tree,
            nodes=nodes,
            edits=self.edits + 1,
            outdated=self.outdated | markers_of(doomed.text),
            deleted=self.deleted | doomed.ever | markers_of(doomed.text),
            notes={word: anchor for word, anchor in self.notes.items() if anchor != key},
        )

    def fork(self, key):
        return replace(self.select(key), nodes={node.key: node for node in self.path_to(key)})

    def noting(self, word, *, added):
        said = [node.key for node in self.path if node.role == "user"]
        return replace(self, notes={**self.notes, word: said[-1] if added and said else None})

    def saying(self, key, text):
        """The tree once the player's words are saved, and the message that gets the reply."""
        last = self.nodes.get(self.leaf)
        if last and last.status == "cut":
            last = self.nodes.get(last.parent)
        if last and (last.role, last.text, last.hidden) == ("user", text, False):
            return self, last.key
        return self.add(Node(key, self.leaf, "user", text)), key
