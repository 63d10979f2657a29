"""Symbolic execution of lifted programs and of rules, and the z3 queries on its terms."""
