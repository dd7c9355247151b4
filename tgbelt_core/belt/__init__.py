"""The belt's transitions. Each module is the typed face of the Lua scripts that bear its name."""
