from greenroom.worldbook.timers import Timers
from tests.worldbook.lore import entry, fired, play, shelf, uids


def turns(books, *chat):
    """Each step is the chat's length and its newest text. Timers pass through JSON."""
    timers, results = Timers(), []
    for count, text in chat:
        activation = play(books, text, message_count=count, timers=timers)
        timers = Timers.model_validate_json(activation.timers.model_dump_json())
        results.append(uids(activation))
    return results


def test_a_sticky_entry_stays_and_then_cools_down():
    books = shelf(entry(1, "storm", sticky=3, cooldown=4))
    chat = [(2, "storm"), (4, "calm"), (6, "storm"), (6, "storm"), (8, "storm"), (10, "storm")]
    assert turns(books, *chat) == [[1], [1], [], [], [], [1]]


def test_a_swipe_is_not_blocked_by_its_own_turns_cooldown():
    books = shelf(entry(1, "storm", cooldown=4))
    assert turns(books, (2, "storm"), (2, "storm"), (4, "storm")) == [[1], [1], []]


def test_timers_from_messages_that_are_gone_are_cleared():
    books = shelf(entry(1, "storm", sticky=2, cooldown=6))
    assert turns(books, (2, "storm"), (4, "calm"), (2, "storm")) == [[1], [], [1]]
    assert turns(books, (2, "storm"), (2, "calm")) == [[1], []]


def test_a_delay_waits_for_the_chat_to_grow():
    books = shelf(entry(1, constant=True, delay=4))
    assert turns(books, (3, "-"), (4, "-")) == [[], [1]]


def test_a_sticky_entry_keeps_its_group():
    books = shelf(
        entry(1, "storm", sticky=4, cooldown=4, groups=["sky"]),
        entry(2, "sun", groups=["sky"], group_override=True),
    )
    assert turns(books, (2, "storm"), (4, "sun"), (6, "sun")) == [[1], [1], [2]]


def test_an_edit_to_a_running_entry_applies_from_the_next_turn():
    timers = play(shelf(entry(1, "storm", sticky=9)), "storm").timers
    assert fired(shelf(entry(1, "storm", sticky=9)), "-", "-", "-", timers=timers) == [1]
    assert fired(shelf(entry(1, "storm", sticky=2)), "-", "-", "-", timers=timers) == []
    assert play(shelf(), "-", "-", "-", timers=timers).timers == Timers()


def test_decorators_keep_or_retire_an_entry_after_its_first_match():
    books = shelf(
        entry(1, "storm", content="@@keep_activate_after_match\nA fact."),
        entry(2, "storm", content="@@dont_activate_after_match\nA fact."),
    )
    assert turns(books, (2, "storm"), (500, "calm"), (900, "storm")) == [[1, 2], [1], [1]]
