"""Work that starts with nobody present: by the clock, or by a signed webhook."""
