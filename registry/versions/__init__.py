"""What each agent, skill and tool is, by version and digest, and what it was before."""
