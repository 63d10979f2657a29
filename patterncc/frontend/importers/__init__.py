"""Converts the models of other tools to rule sets."""
