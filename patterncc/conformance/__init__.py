"""Verifies a build directory against a recompiled reference build, and compares rule sets."""
