"""The exceptions and the warning that synaprior raises."""


class SynapriorError(Exception):
    """Base of every error raised on purpose."""


class InputError(SynapriorError, ValueError):
    """A model, table or setting cannot be used. The command line exits with 2."""


class ComputationError(SynapriorError, RuntimeError):
    """The input was sound but no trustworthy answer came out. The command line exits with 1."""


class NotSettledError(ComputationError):
    """A circuit did not come within the tolerance of the answer."""


class SynapriorWarning(UserWarning):
    """A result stands, with a caveat that the user should read."""
