"""Lowers rules and recipes to one scan program."""
