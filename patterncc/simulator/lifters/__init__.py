"""Parsers that lift the emitted text of each target to the machine IR."""
