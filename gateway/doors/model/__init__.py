"""The OpenAI-compatible door: chat completions, and the aliases that a token may use."""
