"""What a server would import on its way to a first reply. Each server is forked after this."""

from importlib import import_module

for name in (
    "alembic.command",
    "greenroom.cli.main",
    "greenroom.models.remote.provider",
    "greenroom.server.app",
    "greenroom.server.serving",
    "greenroom.web.pages",
    "jinja2",
    "openai",
    "openai.resources",
    "tests.crashes.served",
):
    import_module(name)
