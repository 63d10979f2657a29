"""Transformations of the rule IR and of the scan program that preserve every verdict."""
