"""Redis access: every key name, record format, command and Lua script."""
