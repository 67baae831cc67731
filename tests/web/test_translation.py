import json
import re
from importlib.resources import files
from pathlib import Path

SCRIPTS = Path(str(files("greenroom.web"))) / "static" / "js"

_STRING = r'"(?:[^"\\]|\\.)*"'


def in_scripts():
    sources = (path.read_text("utf-8") for path in SCRIPTS.rglob("*.js"))
    found = (re.findall(rf"\bt\(\s*({_STRING})", source) for source in sources)
    return {json.loads(phrase) for phrases in found for phrase in phrases}


def translated():
    source = (SCRIPTS / "zh.js").read_text("utf-8")
    pairs = re.findall(rf"({_STRING}):\s+({_STRING})", source)
    return {json.loads(english): json.loads(chinese) for english, chinese in pairs}


def test_every_phrase_of_the_app_has_chinese():
    assert in_scripts() - translated().keys() == set()


def test_a_translation_keeps_its_placeholders():
    for english, chinese in translated().items():
        assert set(re.findall(r"\{\w+\}", english)) == set(re.findall(r"\{\w+\}", chinese))
