"""Turning a shot into passes with Cycles."""
