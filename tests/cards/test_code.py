import pytest

from greenroom.cards.code import code_kinds, strip_code


@pytest.mark.parametrize(
    ("text", "prose", "kinds"),
    [
        ("a<SCRIPT type='module'>if (x < 1) go()</script >b", "ab", {"scripts"}),
        ("a<script>const cut = short(", "a", {"scripts"}),
        (
            "No <script> tags. Be kind.<script>go()</script>",
            "No <script> tags. Be kind.",
            {"scripts"},
        ),
        ("a<style>.hud { color: red }</style>b", "ab", {"styles"}),
        ("<% if (hp > 1) { %>Alive<% } %>", "Alive", {"EJS"}),
        ("{{#if {{equal::{{user}}::1}}}}Hi {{user}}{{/if}}", "Hi {{user}}", {"template code"}),
        ("a{% set x = 1 %}{{get_message_variable::hp}}{{.hp}}b", "ab", {"template code"}),
        ("<b>Tom</b> &amp; Co<br>next", "Tom & Co\nnext", {"HTML"}),
        ('<div onclick="a => b">HP<img src=https://x.test/a.png></div>', "HP", {"HTML"}),
        ("<table><tr><td>HP</td><td>9</td></tr></table>", "HP  9", {"HTML"}),
    ],
)
def test_code_is_removed_and_named(text, prose, kinds):
    assert strip_code(text) == prose
    assert code_kinds(text) == kinds


def test_a_whole_web_page_becomes_its_text():
    page = """```html
<!DOCTYPE html>
<html><head><meta charset="utf-8"><style>body { margin: 0 }</style></head>
  <body><!-- panel -->
    <h1>Status</h1>
    <svg><path d="M0 0"/></svg><div class="row"><span>{{char}}</span> waits</div>
  <script>render()</script></body></html>
```"""
    assert strip_code(page) == "Status\n{{char}} waits"


def test_indentation_away_from_markup_stays():
    assert strip_code("Lia:\n  age: 24\n<div>HUD</div>") == "Lia:\n  age: 24\nHUD"


@pytest.mark.parametrize(
    "text",
    [
        "<START>\n<personality>Shy</personality> <user> <性格>冷</性格>",
        "<body>Tall</body><summary>A thief</summary><time>Dusk</time>",
        "<style>Short sentences, like {{char}}: dry.</style>",
        "Reply as <a short poem>. Never write <script> tags. She is kind.",
        "<!-- She lies about her name. -->",
        "1 < 2 > 0, <3, R&D, ${gold}, {hp: 5}, 50%> {{random::a::b}} {{...}}",
    ],
)
def test_an_authors_own_tags_and_prose_stay(text):
    assert strip_code(text) == text
    assert code_kinds(text) == set()


@pytest.mark.parametrize("unit", ["<%", "{%", "{{", "<script>", "<style>", '<a x="', "<div ", "<"])
def test_a_flood_of_unclosed_openings_comes_back_unchanged(unit):
    text = f"{unit} " * 50_000
    assert strip_code(text) == text


@pytest.mark.parametrize(
    ("text", "prose"),
    [
        ("<% if (love < 30) { %>Cold<% } else if (love < 60) { %>Warm<% } %>", "Cold"),
        ("<%_ if (love >= 60) { _%>Wed<%_ } else { _%>Cold<%_ } _%>", "Cold"),
        ("<% let x = get({a: 1});\nif (x === 'dead') { %>Gone<% } else { %>Here<% } %>", "Here"),
        ("<% if (!met) { %>New<% for (x of y) { %>!<% } %><% } else { %>Old<% } %>", "New!"),
        ("{{#if {{getvar::told}}}}The secret{{else}}A smile{{/if}}", "A smile"),
        ("{{if !.met}}A {{if .rich}}lord{{else}}thief{{/if}}{{else}}A friend{{/if}}", "A thief"),
        ("{{#when::x}}One{{:else}}Two{{/when}} {{char}}", "Two {{char}}"),
        ("{{#if {{equal::{{.l}}::1}}}}Hola{{/}}{{#if {{equal::{{.l}}::0}}}}Hi{{/}}", "Hi"),
        ("{% if hp > 5 %}Hale{% elif hp > 1 %}Hurt{% else %}Faint{% endif %}", "Faint"),
    ],
)  # fmt: skip
def test_a_model_reads_one_branch_of_a_conditional(text, prose):
    assert strip_code(text) == prose
    assert "branches" in code_kinds(text)


@pytest.mark.parametrize(
    "text", ["{{#if a}}One{{/if}}{{#if b}}Two{{/if}}", "<% if (a) { %>One<% } else { %>Two"]
)
def test_separate_or_unclosed_conditionals_lose_nothing(text):
    assert strip_code(text) == "OneTwo"
