from dataclasses import replace

import pytest

from tests.simulation import script
from tests.simulation.mutations import MUTATIONS, mutated
from tests.simulation.running import Outcome, run, shrink
from tests.simulation.script import Step
from tests.simulation.stage import Fault

# By scenario: what must have run, or a run that finds nothing would prove nothing.
EXERCISED = {
    "agentic-worldbook": {"chapter", "diary", "update_director_state", "recall", "lore", "state"},
    "story": {"chapter", "story_advance", "story_settle", "stage"},
    "classic": {"chapter", "diary", "summary", "table"},
    "agentic": {"chapter", "director_question", "summary"},
    "noted": {"pre_actor"},
    "direct": {"act"},
}


@pytest.mark.parametrize("scenario", script.SCENARIOS)
def test_nothing_is_lost_or_leaked_on_sqlite(scenario):
    cast, steps = script.invent(script.SCENARIOS.index(scenario), 90)

    outcome = run(replace(cast, small=int(scenario in ("agentic", "noted"))), steps)

    assert outcome.fault is None
    assert EXERCISED[scenario] <= {*outcome.calls, *outcome.sections}


@pytest.mark.parametrize("runtime", ["hooks", "shadow", "external"])
def test_a_memory_service_is_told_all_that_is_kept_and_nothing_else(runtime):
    cast, steps = script.invent(script.SCENARIOS.index("classic"), 60)

    outcome = run(replace(cast, memory=runtime), steps)

    assert outcome.fault is None
    assert outcome.sections["memory"]


@pytest.mark.parametrize("scenario", script.SCENARIOS)
def test_nothing_is_lost_or_leaked_on_postgresql(scenario, postgres_url):
    seed = script.SCENARIOS.index(scenario) + len(script.SCENARIOS)

    assert run(*script.invent(seed, 25), postgres_url).fault is None


def test_a_printed_script_replays_call_for_call():
    cast, steps = script.invent(1, 25)

    assert run(*script.read(script.write(cast, steps))) == run(cast, steps)


def test_shrinking_keeps_only_what_the_fault_needs():
    def attempt(steps):
        needed = {Step(7, "edit") in steps, any(step.helper == "slow" for step in steps)}
        return Outcome(len(steps), Fault("a leak") if all(needed) else None, {}, {})

    steps = [Step(number, "send", pause=1.0) for number in range(40)]
    steps[7], steps[30] = Step(7, "edit"), Step(30, "send", helper="slow", write="fails")

    shrunk, _ = shrink(steps, Fault("a leak"), attempt)

    assert shrunk == [Step(7, "edit"), Step(30, "send", helper="slow")]


@pytest.mark.parametrize("name", MUTATIONS)
def test_each_mutation_still_finds_its_guard(name):
    compile(mutated(MUTATIONS[name]), name, "exec")
