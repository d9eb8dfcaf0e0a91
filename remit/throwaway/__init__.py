"""The Remit that `remit eval` makes for one evaluation, inside its own process."""
