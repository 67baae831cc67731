"""Cutting history to size."""

from collections.abc import Sequence

from greenroom.prompt.budget import Budget
from greenroom.transcript.messages import Message


def groups(messages: Sequence[Message]) -> list[list[Message]]:
    """Each of the player's messages with its replies. A greeting is a group of its own."""
    found: list[list[Message]] = []
    for message in messages:
        if not found or (message.role == "user" and found[-1][-1].role != "user"):
            found.append([])
        found[-1].append(message)
    return found


def newest_within(messages: Sequence[Message], tokens: float, budget: Budget) -> list[Message]:
    """The newest whole groups that fit; failing that, the newest messages; at least one."""
    whole_groups = groups(messages)
    if whole_groups and budget.size(whole_groups[-1]) > tokens:
        whole_groups = [[message] for message in whole_groups[-1]]
    count = 0
    for group in reversed(whole_groups):
        tokens -= budget.size(group)
        if tokens < 0:
            break
        count += len(group)
    return list(messages[-max(count, 1) :])
