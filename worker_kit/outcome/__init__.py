"""What a run of a handler asks for: effects, state and timers, and the record that a rerun goes by."""
