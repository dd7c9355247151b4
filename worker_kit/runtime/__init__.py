"""The worker: take an input, choose its route, run its handler, commit the outcome."""
