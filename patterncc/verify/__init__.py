"""Tests and proofs of emitted programs, and checks of rule sets."""
