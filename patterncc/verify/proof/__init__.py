"""The inductive proof that generated code follows the rules on every cycle."""
