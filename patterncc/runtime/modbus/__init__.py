"""The Modbus client, and access to a program's registers through it."""
