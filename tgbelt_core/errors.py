"""What can go wrong between a process and its belt."""


class ConfigError(Exception):
    """A setting is wrong. The message is one line and says how to mend it."""


class Unavailable(Exception):
    """Redis gave no answer that can be relied on. The command may have run all the same."""


class Full(Unavailable):
    """Redis is at its memory limit and refused new work."""


class NoBelt(Unavailable):
    """No role has started in this namespace, or Redis has come back empty."""


class Expelled(Exception):
    """This process was silent for too long, and its entries now belong to others."""


class EarlierRelease(Unavailable):
    """The belt's format cannot be raised while a process runs that would misread it."""
