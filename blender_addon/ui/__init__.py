"""The Lumifarm tab of the 3D viewport: properties, operators, panels and owned scene data."""
