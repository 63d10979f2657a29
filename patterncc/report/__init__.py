"""Renders printable HTML reports, and explains verdicts."""
