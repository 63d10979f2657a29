"""Back ends that emit IEC 61131-3 Structured Text."""
