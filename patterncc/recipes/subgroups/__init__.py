"""Subgroup discovery over boxes of numeric settings."""
