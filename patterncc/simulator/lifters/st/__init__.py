"""Lifts IEC 61131-3 Structured Text and its container formats."""
