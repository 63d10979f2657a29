"""Back ends that emit LG/LS instruction listings."""
