"""Token counts without a tokenizer."""

_CHARACTERS_PER_TOKEN = 3.7
_TOKENS_PER_EXTRA_BYTE = 0.55


def estimate_tokens(text: str) -> int:
    """Errs high for most tokenizers: about 3.7 Latin letters, or 0.7 Chinese ones, to a token."""
    extra_bytes = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return int(len(text) / _CHARACTERS_PER_TOKEN + extra_bytes * _TOKENS_PER_EXTRA_BYTE + 0.99)
