"""The `tgbelt` command."""
