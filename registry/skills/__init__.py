"""Folders of instructions in the Agent Skills format, and handing them to their agents."""
