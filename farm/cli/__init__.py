"""The `lumifarm` command."""
