"""A private belt on this machine, which `dev`, `demo` and the tests share."""
