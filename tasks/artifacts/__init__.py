"""The files that a task produces, kept by their content."""
