"""Generates test cycles, runs them on a simulated program, and tests its sequencer."""
