"""LiteLLM imports this when it reads config.yaml. The router is made by:

turnout train examples/domains.jsonl -o examples/python/proxy/domains.turnout
"""

from pathlib import Path

from turnout.litellm import TurnoutHook

hook = TurnoutHook(
    Path(__file__).with_name("domains.turnout"),
    models={"code": "coder", "maths": "reasoner"},
    default="general",
)
