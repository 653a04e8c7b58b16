"""Exports of a dataset to other layouts."""
