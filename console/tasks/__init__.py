"""The task board: its columns, each task, and their graphs."""
