"""The board. A task's row is the only truth about a piece of work."""
