"""What keeps one process's memory bounded, whatever it is sent."""
