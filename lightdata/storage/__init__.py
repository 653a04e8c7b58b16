"""Dataset storage: local directories and object stores."""
