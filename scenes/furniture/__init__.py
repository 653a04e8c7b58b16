"""Furniture and decor. A piece stands on z=0, centered on x=0, and faces +Y."""
