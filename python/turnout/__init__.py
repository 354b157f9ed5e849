"""Routes prompts by reading the inside of a frozen language model.

>>> router = Router.train({"billing": ["I was charged twice"], "travel": ["book me a flight"]})
>>> router.route("why is there a second charge?").route
'billing'

`turnout.sklearn`, `turnout.litellm`, `turnout.ray` and `turnout.torch` each need the library of that name.
"""

from turnout._core import (
    Candidate,
    Decision,
    Error,
    ErrorBudget,
    Explanation,
    Intent,
    Judgement,
    ModelSummary,
    Neighbour,
    OutcomeInfo,
    RouteDetails,
    RouterInfo,
    RoutingCounts,
    TokenUsage,
    UsageError,
)
from turnout._core import __version__ as __version__
from turnout._errors import BackboneWarning, DataWarning, MissingFileError
from turnout._evaluation import Evaluation, Mistake, OutcomeEvaluation
from turnout._labelling import ProposedRoute, Selection, read_traffic
from turnout._router import Refit, Router
from turnout._types import (
    Data,
    Label,
    LlmEndpoint,
    Progress,
    Request,
    Route,
    RouteOptions,
    StrPath,
    Table,
    TrainOptions,
)
from turnout._types import publish as _publish

__all__ = [
    "BackboneWarning",
    "Candidate",
    "Data",
    "DataWarning",
    "Decision",
    "Error",
    "ErrorBudget",
    "Evaluation",
    "Explanation",
    "Intent",
    "Judgement",
    "Label",
    "LlmEndpoint",
    "MissingFileError",
    "Mistake",
    "ModelSummary",
    "Neighbour",
    "OutcomeEvaluation",
    "OutcomeInfo",
    "Progress",
    "ProposedRoute",
    "Refit",
    "Request",
    "Route",
    "RouteDetails",
    "RouteOptions",
    "Router",
    "RouterInfo",
    "RoutingCounts",
    "Selection",
    "StrPath",
    "Table",
    "TokenUsage",
    "TrainOptions",
    "UsageError",
    "read_traffic",
]
_publish(globals())
