"""The simulation's helpers, for requests that come over HTTP and so do not name their task."""

from greenroom.models.request import PromptMessage, Request
from tests.simulation.helpers import answer_to

_BY_FIELD = {
    "calls": "director_plan",
    "commitments": "update_director_state",
    "promised": "diary",
    "edits": "table_repair",
    "option": "story_intent",
    "main_event": "story_advance",
    "findings": "story_settle",
    "beats": "story_plan",
    "bridge": "story_rebranch",
}


def helper_request(body):
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema", {})
    system, asked = (message["content"] for message in body["messages"][:2])
    fields = schema.get("properties", {})
    purpose = next((task for field, task in _BY_FIELD.items() if field in fields), "prose")
    if purpose == "update_director_state" and "story was edited" in asked:
        purpose = "repair_director_state"
    if "Yes or No" in system:
        purpose = "story_confirm"
    return Request(purpose, system, (PromptMessage("user", asked),), 0, schema=schema)


def plain_answer(body):
    return "The gate creaks." if body["model"] == "actor" else answer_to(helper_request(body))
