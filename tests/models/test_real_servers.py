"""Our requests, before vLLM's own frontend, llama.cpp's standalone server and Ollama."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import dspy
import httpx2
import huggingface_hub
import pytest
from scripted import Raw, guess

from code_prompting.experiments import Settings, compare
from code_prompting.models import Model, ModelError
from code_prompting.models.embedded import find_weights
from code_prompting.programs import TextProgram
from code_prompting.tasks import load_task

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROBLEM = {"document": "Cats may enter.", "scenario": "Tom is a cat.", "question": "May Tom enter?"}
TOO_LONG = PROBLEM | {"document": "Cats may enter. " * 1500}
ALTERNATING = (
    "{% for m in messages %}{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}"
    "{{ raise_exception('Conversation roles must alternate user/assistant/user/assistant/...') }}"
    "{% endif %}{{ m.content }}{% endfor %}"
)


def program_named(variable):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to the program's path")
    return os.environ[variable]


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return find_weights(REPOSITORY, tmp_path_factory.getbasetemp() / "real-model")


@contextmanager
def serving(*command, health="/health", **variables):
    """The server is told its address in flags, or in OLLAMA_HOST if it is given variables."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = [*command, *(() if variables else ("--host", "127.0.0.1", "--port", port))]
    environment = os.environ | variables | {"OLLAMA_HOST": f"127.0.0.1:{port}"}
    options = {"env": environment, "stdout": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen(list(map(str, arguments)), **options) as process:
        try:
            deadline = time.monotonic() + 120
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(OSError):
                    urlopen(f"http://127.0.0.1:{port}{health}").close()
                    break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # Ollama runs each model in a process of its own.


def answer(model, problem=PROBLEM):
    program = TextProgram(max_tokens=8)
    program.set_models(model)
    return program(**problem)


@contextmanager
def behind_vllm(server, folder, **tokenizer_changes):
    """vLLM's frontend judges each body, and the scripted server replies only to those that it accepts."""
    binary = program_named("CODE_PROMPTING_TEST_VLLM_RS")
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        shutil.copy(huggingface_hub.hf_hub_download(REPOSITORY, name), folder)
    config = Path(folder, "tokenizer_config.json")
    config.write_text(json.dumps(json.loads(config.read_bytes()) | tokenizer_changes))
    rendered = []
    command = (binary, "render", folder, "--max-model-len", 4096, "--served-model-name", "tiny")
    with serving(*command) as url, httpx2.Client(base_url=url) as frontend:

        def relay(body):
            verdict = frontend.post(f"{'/chat' * ('messages' in body)}/completions/render", json=body)
            if verdict.is_error:
                return Raw(verdict.status_code, verdict.json())
            rendered.append(verdict.json())
            return guess(body) if "messages" in body and body["messages"][0]["role"] == "system" else "Yes."

        server.script = relay
        server.pages["/v1/models"] = frontend.get("/models").json()
        yield rendered


def test_vllm_accepts_every_request_of_a_job_and_its_errors_are_understood(server, tmp_path):
    with behind_vllm(server, tmp_path) as rendered:
        model = Model("vllm/tiny", base_url=server.url)
        settings = Settings(train_size=6, dev_size=2, test_size=3, trials=2, out=tmp_path / "run")
        results = compare(load_task("example"), model, settings).results
        assert len(rendered) == len(server.requests) == results["usage"]["calls"]
        # The frontend lets a misspelt field pass, so what it understood is checked too.
        understood = {
            (r["sampling_params"]["temperature"], r["sampling_params"]["max_tokens"]) for r in rendered
        }
        assert understood == {(0, body["max_tokens"]) for body in server.requests}
        model("Is it so?", choices=["yes", "no"])
        assert rendered[-1]["sampling_params"]["structured_outputs"]["choice"] == ["yes", "no"]
        assert model.context_tokens() == 4096
        assert answer(model, TOO_LONG).status == "overflow"
        with pytest.raises(ModelError, match="does not serve the model 'other'"):
            answer(Model("vllm/other", base_url=server.url))


@pytest.mark.parametrize(
    ("template", "path"),
    [(ALTERNATING, "/v1/chat/completions"), (None, "/v1/completions")],
    ids=["no system role", "no template"],
)
def test_vllm_accepts_the_second_try_where_a_template_refuses_the_first(server, tmp_path, template, path):
    with behind_vllm(server, tmp_path, chat_template=template) as rendered:
        assert answer(Model("vllm/tiny", base_url=server.url)).answer == "yes"
    assert (len(rendered), server.paths[1:]) == (1, [path])


def test_llama_server_keeps_the_contracts_that_we_rely_on(weights, monkeypatch):
    binary = program_named("CODE_PROMPTING_TEST_LLAMA_SERVER")
    with serving(
        binary, "-m", weights, "-c", 512, "-np", 1, "-t", 1, "--no-warmup", "--api-key", "secret"
    ) as url:
        monkeypatch.setenv("VLLM_API_KEY", "wrong")
        with pytest.raises(ModelError, match="refused the key in VLLM_API_KEY"):
            answer(Model("vllm/any", base_url=url))
        monkeypatch.setenv("VLLM_API_KEY", "secret")
        model = Model("vllm/any", base_url=url)
        assert model.context_tokens() == 512
        assert answer(model, TOO_LONG).status == "overflow"
        assert answer(model).reply
        assert answer(model, PROBLEM | {"question": "May Rex enter?"}).reply
        assert model.ledger.usage()["cached_share"] > 25
        assert model("Name a colour.", choices=["teal", "ochre"])[0] in ("teal", "ochre")
        assert answer(Model("vllm/any", base_url=url, base_model=True)).reply


def test_ollama_keeps_the_contracts_that_we_rely_on(weights, tmp_path):
    binary = program_named("CODE_PROMPTING_TEST_OLLAMA")
    settings = {"HOME": str(tmp_path), "OLLAMA_CONTEXT_LENGTH": "256", "OLLAMA_NO_CLOUD": "1"}
    with serving(binary, "serve", health="/api/version", **settings) as url:
        (tmp_path / "Modelfile").write_text(f"FROM {weights}\nPARAMETER num_thread 1\n")
        environment = os.environ | settings | {"OLLAMA_HOST": url.removesuffix("/v1")}
        subprocess.run([binary, "create", "tiny"], cwd=tmp_path, env=environment, check=True)
        model = Model("ollama/tiny", base_url=url)
        assert model.context_tokens() == 256
        assert model("Name a colour.", max_tokens=4)[0]
        assert 0 < model.ledger.usage()["completion_tokens"] <= 4
        assert Model("ollama/tiny", base_url=url, base_model=True)("Name a colour.", max_tokens=4)[0]
        assert answer(model, TOO_LONG).status == "overflow"
        # By their bytes these fit, but this model needs about a token for each Greek letter.
        greek, said = "Ζωή ψυχή ξίφος βήχας. ", dspy.lm15.Message
        demonstration = (said.user(greek * 6), said.assistant(greek * 6), said.user("Why?"))
        for messages in ((said.user(greek * 14),), demonstration):
            with pytest.raises(dspy.ContextWindowExceededError, match="holds 256.*OLLAMA_CONTEXT_LENGTH"):
                model(dspy.lm15.Request(model.model, messages, config=dspy.lm15.Config(max_tokens=4)))
        with pytest.raises(ModelError, match="does not serve the model 'other'"):
            Model("ollama/other", base_url=url)("Hello")
