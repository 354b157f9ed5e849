"""Starts other makers' servers on loopback."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import openai
from harness import clean_environment

LITELLM_KEY = "sk-the-key-of-the-proxy-in-these-tests"


def start(cleanup, command, probe, **environment):
    """Returns its base URL once `probe` is answered."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    process = subprocess.Popen(
        [*command, "--host", "127.0.0.1", "--port", str(port)], env=clean_environment() | environment
    )
    cleanup.callback(process.wait)
    cleanup.callback(process.kill)
    with openai.DefaultHttpxClient(trust_env=False) as http:
        for _ in range(1200):
            assert process.poll() is None
            with socket.socket() as knock:
                if (
                    knock.connect_ex(("127.0.0.1", port)) == 0
                    and http.get(f"http://127.0.0.1:{port}{probe}").is_success
                ):
                    return f"http://127.0.0.1:{port}/v1"
            time.sleep(0.25)
    raise AssertionError("it did not start")


def start_litellm(cleanup, folder, models):
    """`models` has LiteLLM's parameters for each name. It neither retries nor rests a model that failed."""
    settings = {
        "model_list": [
            {"model_name": name, "litellm_params": model | {"api_key": "k"}} for name, model in models.items()
        ],
        "router_settings": {"num_retries": 0, "disable_cooldowns": True},
        "general_settings": {"master_key": LITELLM_KEY},
    }
    config = folder / "litellm.yaml"
    config.write_text(json.dumps(settings))
    command = [Path(sys.executable).with_name("litellm"), "--config", config, "--telemetry", "False"]
    # Or it fetches each of these files.
    files = [
        "MODEL_COST_MAP",
        "ANTHROPIC_BETA_HEADERS",
        "AUTOROUTER_PRESETS",
        "BLOG_POSTS",
        "POLICY_TEMPLATES",
    ]
    local = {f"LITELLM_LOCAL_{file}": "True" for file in files}
    return start(cleanup, command, "/health/liveliness", no_proxy="*", **local)
