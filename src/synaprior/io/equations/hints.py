"""What to say of an unknown distribution or function, without leading to another model.

Names that look alike seldom mean the same: lognormal and normal, or log10 and log. And one name may
take other arguments elsewhere, as BUGS's dnorm takes a precision.
"""

from collections.abc import Collection
from difflib import SequenceMatcher

from synaprior.models.nonlinear.distributions import DISTRIBUTIONS
from synaprior.models.nonlinear.functions import FUNCTIONS

_REWRITTEN_DISTRIBUTIONS = {
    "cauchy": "student_t(1, location, scale)",
    "bernoullilogit": "bernoulli(logistic(x))",
    "binomiallogit": "binomial(n, logistic(x))",
    "poissonlog": "poisson(exp(x))",
}
_SAME_FUNCTIONS = {
    **dict.fromkeys(("sigmoid", "expit", "invlogit", "ilogit", "plogis"), "logistic"),
    **{"ln": "log", "fabs": "abs", "log1pexp": "softplus", "arctan2": "atan2"},
    **dict.fromkeys(
        ("phi", "pnorm", "ndtr", "normcdf", "normalcdf", "stdnormalcdf", "invprobit"), "normal_cdf"
    ),
    **dict.fromkeys(("minimum", "fmin", "pmin"), "min"),
    **dict.fromkeys(("maximum", "fmax", "pmax"), "max"),
}
# The others are one letter from different functions, as from atanh and normal_pdf.
_UNMISTAKABLE = [name for name in FUNCTIONS if name not in ("atan2", "normal_cdf")]
_REWRITTEN_FUNCTIONS = {
    "log10": "log(x)/log(10)",
    "log2": "log(x)/log(2)",
    "log1p": "log(1 + x)",
    "expm1": "exp(x) - 1",
    "logit": "log(p/(1 - p))",
    "tan": "sin(x)/cos(x)",
    "relu": "max(x, 0)",
    "erf": "2*normal_cdf(sqrt(2)*x) - 1",
    "atan": "atan2(x, 1)",
    "pow": "x^y",
    "square": "x^2",
}


def distribution_names() -> list[str]:
    """Those that may follow a tilde."""
    return [name for name in DISTRIBUTIONS if name not in ("equals", "flat")]


def distribution_hint(name: str) -> str:
    if _bare(name) in _REWRITTEN_DISTRIBUTIONS:
        return f"write {_REWRITTEN_DISTRIBUTIONS[_bare(name)]}"
    elsewhere = {
        prefix + other: own
        for own in distribution_names()
        for other in (_bare(own), *DISTRIBUTIONS[own].other_names.split())
        for prefix in ("", "d", "r")  # As in R's dnorm and rnorm.
    } | {"dexp": "exponential", "rexp": "exponential", "ddexp": "laplace"}
    if same := elsewhere.get(_bare(name)):
        return f"write {how_to_write(same)}"
    if meant := misspelt(name, distribution_names()):
        return f"did you mean '{meant}'? Write {how_to_write(meant)}"
    return f"choose from {', '.join(distribution_names())}"


def how_to_write(family: str) -> str:
    own = DISTRIBUTIONS[family]
    arguments = "p0, p1, ..." if own.support == "category" else ", ".join(own.arguments)
    return f"{family}({arguments})" + f". It takes {own.takes}" * bool(own.takes)


def function_hint(name: str) -> str:
    if _bare(name) in _REWRITTEN_FUNCTIONS:
        return f"write {_REWRITTEN_FUNCTIONS[_bare(name)]}"
    meant = _SAME_FUNCTIONS.get(_bare(name)) or misspelt(name, _UNMISTAKABLE)
    return f"did you mean '{meant}'?" if meant else f"choose from {', '.join(FUNCTIONS)}"


def misspelt(name: str, known: Collection[str]) -> str | None:
    """The known name of which this is a slip of the keys: never one with an affix, like asin."""
    typed = _bare(name)
    for original in known:
        word = _bare(original)
        is_shuffled = sorted(typed) == sorted(word)
        is_near = len(word) > 4 and abs(len(typed) - len(word)) < 2 and word not in typed
        likeness = SequenceMatcher(None, typed, word).ratio()
        if typed[:1] == word[:1] and (is_shuffled or (is_near and likeness >= 0.8)):
            return original
    return None


def _bare(name: str) -> str:
    return name.lower().rpartition(".")[2].replace("_", "")  # As from pm.HalfNormal or np.exp.
