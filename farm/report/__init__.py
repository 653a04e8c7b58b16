"""The static page that `lumifarm report` writes."""
