"""Operations on a running PLC, and the soft PLC that simulates one."""
