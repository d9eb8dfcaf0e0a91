"""Work as it is written down: in a request, or in the governance repo."""
