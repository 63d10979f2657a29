"""Out-of-sample evaluation: data splits, metrics and baseline classifiers."""
