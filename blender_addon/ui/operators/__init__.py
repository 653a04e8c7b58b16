"""The add-on's operators, grouped by feature."""
