"""Look at a belt without changing it."""
