"""Vendor-neutral ladder networks and their drawings."""
