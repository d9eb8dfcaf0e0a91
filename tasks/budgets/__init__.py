"""Who pays for a call, and the bill. The claim that enforces budgets is in `gateway/claims/`."""
