"""Parses rule text into the rule IR."""
