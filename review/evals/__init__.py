"""Golden sets: running an agent on its cases, and judging what it did."""
