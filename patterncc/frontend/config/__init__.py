"""Reads and validates the TOML files: plants and recipes."""
