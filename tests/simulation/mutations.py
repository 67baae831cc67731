"""Breaks one guard at a time, in a copy of the source, and sees whether the simulation notices.

`python -m tests.simulation.mutations [NAME ...]`
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import greenroom

SOURCE = Path(greenroom.__file__).parent
_MOST_STEPS = 6_000


class Mutation(NamedTuple):
    file: str
    guard: str
    broken: str
    seed: int = 0
    """Where the search starts. It only saves time."""


MUTATIONS = {
    "records-of-any-branch": Mutation(
        "store/records.py", 'sa.bindparam("end")), IS_KEPT', 'sa.bindparam("end"))'
    ),
    "pieces-outlive-an-edit": Mutation("store/records.py", "    if doomed:", "    if False:"),
    "running-records-never-stale": Mutation(
        "store/records.py", "    if record.first == RUNNING:", "    if False:"
    ),
    "hidden-messages-in-history": Mutation(
        "store/path.py", "                if not message.hidden:", "                if True:"
    ),
    "hidden-messages-for-helpers": Mutation(
        "store/path.py", "for message in page if not message.hidden]", "for message in page]"
    ),
    "added-items-outlive-a-rewind": Mutation(
        "store/corrections.py", "corrections.c.anchor_id.is_(None)", "sa.true()"
    ),
    "a-fork-forgets-edits": Mutation("store/forks.py", "    copy(tables.changes,", "    (0,"),
    "a-fork-forgets-corrections": Mutation(
        "store/forks.py", "    copy(tables.corrections,", "    (0,"
    ),
    "a-delete-spares-receipts": Mutation(
        "store/tree.py", "texts.c.first <= message.position", "texts.c.first > message.position"
    ),
    "a-delete-spares-old-records": Mutation(
        "store/changes.py", "records.c.seen < number", "records.c.seen < 0"
    ),
    "a-delete-purges-other-branches": Mutation(
        "store/changes.py", "records.c.anchor_id.in_(after_it)", "sa.true()"
    ),
    "a-late-reply-takes-the-leaf": Mutation(
        "engine/reply.py", "keep = chat.revision == self._revision", "keep = True"
    ),
    "a-reply-overwrites-an-edit": Mutation(
        "engine/reply.py", " or _wording(current.text) not in ours", ""
    ),
    "a-repeated-request-plays-again": Mutation(
        "engine/opening.py", 'if earlier.status == "done":', "if False:"
    ),
    "a-failed-turn-commits": Mutation(
        "engine/turn.py",
        '        if turn and message and self._status == "complete":\n',
        "        if turn:\n"
        "            records.commit(db, chat, turn.records, chat.edits)\n"
        '        if turn and message and self._status == "complete":\n',
        seed=1,
    ),
    "incomplete-replies-count": Mutation(
        "engine/services.py", "(tip.incomplete or not settled)", "not settled"
    ),
    "a-swipe-cancels-nothing": Mutation("engine/lanes.py", "if job.last >= position:", "if False:"),
    "refused-ledger-lines-are-lost": Mutation("engine/tab.py", "self._tabs.owe(self)", "pass"),
    "history-is-never-cut": Mutation(
        "engine/preparing.py",
        "    window.force_fit(turn)\n",
        "    turn.history = past.history\n",
        seed=5,
    ),
    "stale-state-is-shown": Mutation("director/stored.py", "if not self.stale:", "if True:"),
    "a-swipe-costs-a-call": Mutation(
        "store/tree.py",
        "    steps = [(node.position, node.id) for node in line]\n",
        "    steps = [(node.position, node.id) for node in line]\n"
        "    if message and steps:\n        records.drop_over(db, chat, message)\n",
    ),
    "the-input-settles-the-last-turn": Mutation(
        "story/settling.py",
        'said = " ".join(past.texts.get(own.said, "") for own in sources)',
        'said = " ".join(reversed(past.texts.values()))',
        seed=1,
    ),
    "a-fork-waits-to-be-purged": Mutation(
        "store/forks.py", "started=changes.holds_deleted_text(db, chat.id)", "started=False"
    ),
    "a-service-keeps-dropped-text": Mutation(
        "memory/remote/outbox.py", "        if delivery.key:", "        if False:", seed=8
    ),
    "a-turn-ticks-twice": Mutation(
        "story/settling.py", "envelope.world.turn + 1", "envelope.world.turn + 2", seed=1
    ),
}


def mutated(mutation):
    """The file's text without the guard."""
    text = (SOURCE / mutation.file).read_text("utf-8")
    if text.count(mutation.guard) != 1:
        raise LookupError(f"{mutation.file} does not have this once: {mutation.guard}")
    return text.replace(mutation.guard, mutation.broken)


def verdict(mutation):
    """The fault that the simulation reports and the steps that it took, or None."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(SOURCE, Path(folder, "greenroom"))
        (copy / mutation.file).write_text(mutated(mutation), "utf-8")
        options = f"--steps {_MOST_STEPS} --length 120 --seed {mutation.seed} --shrink 0".split()
        report = subprocess.run(
            [sys.executable, "-m", "tests.simulation", *options],
            env=os.environ | {"PYTHONPATH": folder},
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
            check=False,
        )
    lines = report.stdout.splitlines()
    if not lines:
        raise RuntimeError(report.stderr)
    faults = [line.removeprefix("# FAULT ") for line in lines if line.startswith("# FAULT")]
    return (
        f"{faults[0].partition(':')[0]}, after {lines[-2][2:].partition(', ')[0]}"
        if faults
        else None
    )


if __name__ == "__main__":
    missed = 0
    for name in sys.argv[1:] or MUTATIONS:
        found = verdict(MUTATIONS[name])
        missed += found is None
        print(f"{name}: {found or 'NOT NOTICED'}", flush=True)
    sys.exit(bool(missed))
