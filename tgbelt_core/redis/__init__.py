"""Reach Redis: find the primary, send commands and scripts, gather them into batches."""
