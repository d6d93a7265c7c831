import threading
from pathlib import Path

import pytest
from scripted import Raw, completion, guess, no_backing_off  # noqa: F401

from code_prompting.experiments import Settings, compare
from code_prompting.models import BudgetExceeded, Ledger, Model, Price, known_price
from code_prompting.optimize import evaluate
from code_prompting.programs import TextProgram, load_program
from code_prompting.tasks import load_task

CASES = load_task("example").parts["all"]
JOB = ("compare", "--train-size", 6, "--dev-size", 2, "--test-size", 2, "--trials", 2, "--json")


def dearest(body):
    """Charges a token for every byte of the prompt, and for the whole cap."""
    usage = {
        "prompt_tokens": sum(len(message["content"].encode()) for message in body["messages"]),
        "completion_tokens": body["max_tokens"],
    }
    return Raw(200, completion(guess(body)).body | {"usage": usage})


def billed(server, price):
    usages = [dearest(body).body["usage"] for body in server.requests]
    return sum(price.of(**usage) for usage in usages)


def answer_all(server, ledger, **options):
    program = TextProgram()
    program.set_models(Model("vllm/scripted", base_url=server.url, ledger=ledger, **options))
    return evaluate(program, CASES)


@pytest.mark.parametrize("lose_replies", [False, True])
@pytest.mark.parametrize(
    ("budget", "price"), [({"budget_tokens": 30_000}, Price(1e6, 1e6)), ({"budget_usd": 0.1}, Price(2, 8))]
)
def test_a_cap_holds_with_many_calls_in_flight(server, budget, price, lose_replies):
    server.delay = 0.02
    server.script = lambda body: Raw(None) if lose_replies and len(server.requests) % 2 else dearest(body)
    with pytest.raises(BudgetExceeded):
        answer_all(server, Ledger(**budget), price=price, concurrency=64)
    (cap,) = budget.values()
    assert 0.8 * cap < billed(server, price) <= cap


def test_a_server_that_counts_no_tokens_cannot_make_a_budget_endless(server):
    server.script = lambda body: Raw(200, {"choices": [{"message": {"content": "Answer: yes"}}]})
    with pytest.raises(BudgetExceeded):
        answer_all(server, Ledger(budget_tokens=5000))
    assert 0 < len(server.requests) < 30


def test_a_budget_that_is_ample_holds_no_call_back(server):
    together = threading.Barrier(len(CASES) // 9, timeout=20)
    server.script = lambda body: (together.wait(), guess(body))[1]
    made = answer_all(server, Ledger(budget_tokens=10**6), concurrency=together.parties)
    assert made.status == {"ok": len(CASES)}


def test_at_the_cap_the_best_so_far_is_kept_and_the_run_can_go_on(cli, server, unreported):
    def run_job(out, **options):
        settings = Settings(train_size=6, dev_size=2, test_size=2, trials=2, out=out)
        return compare(
            load_task("example"), Model("vllm/scripted", base_url=server.url, **options), settings
        ).results

    whole = run_job("whole", cache_dir="other")
    cap = whole["usage"]["prompt_tokens"] // 2
    stopped = cli(*JOB, *server.flags, "--budget-tokens", cap, "--out", "run", code=3)
    spent = stopped.json["usage"]
    assert 0 < spent["prompt_tokens"] + spent["completion_tokens"] <= cap
    assert "run the same command again" in stopped.stderr
    assert load_program("run/text.json").answer.demos
    assert not Path("run/results.json").exists()

    finished = run_job("run")
    assert finished["programs"] == whole["programs"]
    assert spent["calls"] + finished["usage"]["calls"] == whole["usage"]["calls"]
    assert run_job("run", ledger=Ledger(budget_tokens=0))["usage"]["calls"] == 0


def test_an_unknown_price_is_never_zero(cli, server):
    assert "--price" in cli(*JOB, *server.flags, "--budget-usd", 1, code=2).stderr
    assert not server.requests
    server.script = lambda body: "Hello"
    model = Model("vllm/scripted", base_url=server.url)
    model("Hello?")
    assert model.ledger.usage()["usd"] is None


def test_prices_come_from_the_list_or_the_user(cli):
    assert known_price("openai/gpt-3.5-turbo") == Price(0.5, 1.5)
    assert (known_price("local/any"), known_price("vllm/gpt-4o")) == (Price(0, 0), None)

    def dollars(translator):
        flags = ("--model", "vllm/big", "--price", "100,100", "--translator-model", translator)
        return cli(*JOB, *flags, "--programs", "code", "--trials", 1, "--dry-run").json["estimate"][
            "expected"
        ]["usd"]

    assert dollars("local/any") < dollars("openai/gpt-3.5-turbo") < dollars("vllm/small")


def test_a_stop_at_the_cap_spoils_no_finished_run(cli, server, unreported, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    job = (*JOB, *server.flags, "--programs", "text", "--out", "~/run")
    cli(*job)
    compiled = Path("home/run/text.json").read_text()
    cli(*job, "--cache-dir", "empty", "--budget-tokens", 0, code=3)
    assert Path("home/run/text.json").read_text() == compiled
