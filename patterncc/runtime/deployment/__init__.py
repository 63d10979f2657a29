"""Uploads, backups and rollbacks of rules and timers."""
