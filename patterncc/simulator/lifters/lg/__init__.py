"""Lifts LG/LS instruction listings."""
