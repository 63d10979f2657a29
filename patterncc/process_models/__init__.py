"""Simulated processes that generate example data: a bioreactor and a crop."""
