"""Lifts emitted PLC code to a machine IR and executes it scan by scan."""
