"""Recipes, plans and array utilities. Nothing here imports bpy."""
