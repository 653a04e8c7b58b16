"""Errors that describe the state of the machine, and never the quality of an asset."""

from lightdata.errors import LumifarmError


class MachineFaultError(LumifarmError):
    """A full disk, an I/O error, a failed allocation or a killed process. It stops the command."""


class AssetCacheError(LumifarmError):
    """A file of a prepared directory is missing, truncated or changed."""
