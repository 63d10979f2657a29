"""Decides whether edited code behaves as the reference build does: by induction, or by a run."""
