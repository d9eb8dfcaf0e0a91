"""Shadow mode: what a shadow agent would have done, for people to adopt or decline."""
