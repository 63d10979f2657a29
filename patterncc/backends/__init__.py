"""Back ends, which translate the scan program to the language of each PLC."""
