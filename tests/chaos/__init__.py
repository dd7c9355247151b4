"""Real processes under a seeded schedule of faults, and one checker. See docs/chaos.md."""
