"""The release gate: an agent's version acts only once it has passed its golden set."""
