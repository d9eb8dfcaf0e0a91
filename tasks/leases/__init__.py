"""One writer at a time for a resource. The claim that calls go through is in `gateway/claims/`."""
