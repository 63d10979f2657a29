"""The public functions. Each loads its arguments and calls one function of a lower package."""
