"""Reads tables that hold one cycle in each row."""
