"""The API, as clients that were written for other servers call it."""

import gzip
from collections.abc import Callable

import pytest
from harness import DIGITS, Gateway
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError

KEY = "routing-key-of-this-test"


def test_hugging_faces_client_takes_it_for_tei(
    serve: Callable[..., Gateway], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("no_proxy", "*")
    server = serve(TURNOUT_ROUTING_KEY=KEY)
    client = InferenceClient(server.url, provider="hf-inference", token=KEY)
    # The client returns the first item of TEI's reply, though it says that it returns a list.
    best: object = client.text_classification(DIGITS, top_k=2)
    assert isinstance(best, dict)
    assert best["label"] == "digits"
    classes = client.get_endpoint_info()["model_type"]["classifier"]
    assert classes["label2id"] == {"digits": 0, "letters": 1, "marks": 2, "out_of_scope": 3}

    stranger = InferenceClient(server.url, provider="hf-inference", token="another")
    assert stranger.health_check()
    with pytest.raises(HfHubHTTPError, match="401"):
        stranger.get_endpoint_info()
    with pytest.raises(HfHubHTTPError, match="401"):
        stranger.text_classification(DIGITS)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/route", r'{"text": "1 2 3 4 \ud83d"}'),
        ("/v1/route", r'{"text": "1 2", "routes": [{"name": "a", "description": "1 2 \ud83d"}]}'),
        ("/predict", r'{"inputs": "\ude00 1 2 3 4"}'),
        ("/v1/examples", r'{"text": "1 2 3 4 \ud83d", "route": "digits"}'),
    ],
)
def test_a_compressed_body_with_half_an_emoji_is_read(
    serve: Callable[..., Gateway], path: str, body: str
) -> None:
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    reply = serve().http.post(path, content=gzip.compress(body.encode()), headers=headers)
    assert reply.is_success, reply.text
