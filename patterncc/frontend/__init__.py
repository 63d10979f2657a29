"""Reads rule text, TOML files and the models of other tools into the IR."""
