import pytest
from pydantic import ValidationError

from greenroom.memory.module import MemorySettings

HOOK = {"url": "http://127.0.0.1:1/memory"}


@pytest.mark.parametrize(
    ("table", "fix"),
    [
        ({"runtime": ["builtin", "hooks"]}, "'builtin', 'hooks', 'shadow' or 'external'"),
        ({"before": [HOOK]}, 'set runtime = "hooks" or "shadow"'),
        ({"runtime": "hooks", "after": [HOOK], "service": HOOK}, 'set runtime = "external"'),
        ({"runtime": "external", "service": HOOK, "sources": ["diary"]}, "Remove `sources`"),
        ({"runtime": "external"}, "Set `service.url`"),
        ({"runtime": "hooks"}, "List some in `before` or `after`"),
        ({"runtime": "shadow", "after": [HOOK]}, "List a hook in `before`"),
        ({"sources": []}, "List one"),
        ({"sources": ["search"], "table": {"writer": "actor"}}, 'Add "table" to `sources`'),
        ({"table": {"sheets": [{"name": "A", "columns": ["x", "X"]}]}}, "Give each its own"),
        ({"runtime": "external", "service": {"url": "http://a:s3cret@127.0.0.1"}}, "set `key`"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_fix(table, fix):
    with pytest.raises(ValidationError) as refusal:
        MemorySettings.model_validate(table)

    assert fix in str(refusal.value) and "s3cret" not in str(refusal.value)
