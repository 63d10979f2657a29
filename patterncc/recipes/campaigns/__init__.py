"""Optimization campaigns: their files, trial sheets and status."""
