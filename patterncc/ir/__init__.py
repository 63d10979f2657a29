"""The intermediate representations, and the interpreter that defines the meaning of rules."""
