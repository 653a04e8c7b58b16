"""Damaging weight files."""


def flip_low_bit(path):
    """Flip the lowest bit of the last 32-bit value, which keeps a float finite."""
    data = bytearray(path.read_bytes())
    data[-4] ^= 1
    path.write_bytes(data)
