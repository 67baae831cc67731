"""The OpenAI-compatible endpoint."""

from greenroom.server.openai.routes import router

__all__ = ["router"]
