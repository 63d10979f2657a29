"""The binary interface of a PLC program: register map, fingerprints and bank encoding."""
