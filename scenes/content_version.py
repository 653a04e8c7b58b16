"""The version of the built-in content, which is part of every built-in asset's identity."""

# Change it only when generated geometry or materials change: datasets that use built-in assets
# then no longer resume. tests/scenes/test_content_version.py detects such changes.
# This first value is the one that datasets of release 0.1.0 hold.
CONTENT_VERSION = "9d5366274f58e1fa5ef73c4423fa114db1a98f817b0a13c3d4a5add9a36e2d62"
