"""The layout of the Lumifarm tab. Draw code does not modify the file."""
