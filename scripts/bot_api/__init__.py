"""Generate the table of the Bot API, and the types that authors use. Run `make types`."""
