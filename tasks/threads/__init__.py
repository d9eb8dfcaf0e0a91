"""A task's thread of messages."""
