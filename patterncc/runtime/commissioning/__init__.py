"""Compares a typed-in program with a simulated reference PLC in bench mode."""
