"""A conditional edge of LangGraph that picks the next node without calling an LLM.

python examples/python/langgraph_edge.py "I was charged twice"
"""

import sys
from pathlib import Path
from typing import Any

from langgraph.graph import START, MessagesState, StateGraph

from turnout import Router

router = Router.train(Path(__file__).parents[1] / "routes.yaml")


def choose(state: MessagesState) -> str:
    return router.route(state["messages"]).route or "ask_again"


def agent(name: str) -> Any:
    """Stands for a real one."""
    return lambda state: {"messages": [("assistant", f"This is {name}.")]}


builder = StateGraph(MessagesState)
nodes = [*router.info.routes, "ask_again"]
for node in nodes:
    builder.add_node(node, agent(node))
builder.add_conditional_edges(START, choose, nodes)
graph = builder.compile()

if __name__ == "__main__":
    for text in sys.argv[1:]:
        print(graph.invoke({"messages": [("user", text)]})["messages"][-1].content)
