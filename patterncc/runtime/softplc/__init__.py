"""Runs a compiled program on the simulator behind a Modbus server."""
