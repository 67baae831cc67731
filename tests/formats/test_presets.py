from greenroom.models.request import Samplers
from tests.formats.files import read_json


def order(character_id, *names):
    places = [{"identifier": name.strip("-"), "enabled": name[0] != "-"} for name in names]
    return {"character_id": character_id, "order": places}


def test_enabled_prompts_are_joined_in_order_on_each_side_of_the_history():
    prompts = [{"identifier": name, "content": name.upper()} for name in ("a", "b", "off", "last")]
    prompts += [
        {"identifier": "chatHistory", "marker": True},
        {"identifier": "deep", "content": "DEEP", "injection_position": 1},
        {"identifier": "fill", "name": "Prefill", "content": "Sure!", "role": "assistant"},
    ]
    active = order(100001, "b", "-off", "deep", "a", "chatHistory", "last", "fill")
    preset = read_json({"prompts": prompts, "prompt_order": [order(100000, "a"), active]}, "P.json")
    assert (preset.name, preset.system_prompt) == ("P", "B\n\nA")
    assert preset.post_history_instructions == "DEEP\n\nLAST"
    assert "Prefill" in preset.warnings[0]


def test_samplers_are_read_and_secrets_are_not():
    fields = {"temperature": 0, "top_k": 0, "seed": -1, "top_p": 7, "min_p": "0.05"}
    preset = read_json(fields | {"openai_max_tokens": 400, "proxy_password": "hunter2"})
    assert (preset.samplers, preset.reply_tokens) == (Samplers(temperature=0, min_p=0.05), 400)
    assert "top_p" in preset.warnings[0]
    assert "hunter2" not in repr(preset)


def test_a_master_export_gives_its_system_prompt_and_text_completion_samplers():
    preset = read_json(
        {
            "sysprompt": {"name": "Terse", "content": "Be brief.", "post_history": "Stay so."},
            "preset": {"temp": 0.8, "rep_pen": 1.1, "genamt": 250, "dry_multiplier": 0.8},
        }
    )
    assert (preset.system_prompt, preset.post_history_instructions) == ("Be brief.", "Stay so.")
    assert preset.samplers == Samplers(temperature=0.8, repetition_penalty=1.1)
    assert preset.reply_tokens == 250
    assert "dry_multiplier" in preset.warnings[0]
