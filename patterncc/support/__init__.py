"""Diagnostics, progress reporting, file I/O and other services that every layer uses."""
