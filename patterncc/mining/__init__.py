"""Mines rules from labelled cycles, and cross-validates the mining."""
