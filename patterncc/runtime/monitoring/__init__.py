"""Reads the state, alarms and cycles of a running PLC."""
