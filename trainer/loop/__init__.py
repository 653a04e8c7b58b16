"""The training loop that every model shares."""
