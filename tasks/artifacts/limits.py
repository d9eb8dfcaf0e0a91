"""What a client must know too. It imports nothing, so that commands start quickly."""

MAX_BYTES = 16 * 1024 * 1024
ANY_CONTENT = "application/octet-stream"
