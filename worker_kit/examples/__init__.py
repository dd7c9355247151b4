"""Small bots to read and to run, as in `tgbelt dev worker_kit.examples.form:app`."""
