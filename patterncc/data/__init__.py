"""Reads tables and logs into cycles."""
