"""Reads SCADA logs and segments them into cycles."""
