"""Ordinary trouble, which must harm only those who cause it. See docs/chaos.md."""
