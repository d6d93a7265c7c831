"""`--batch`, against a scripted Batch API and a scripted `vllm run-batch`."""

import json
import shlex
import uuid
from pathlib import Path

import dspy
import pytest
from policy_scripts import DOCUMENT, QUESTION, playing
from scripted import Raw, guess, refusal
from scripted_batches import EXPIRED, BatchApi, as_file, output_line

from code_prompting.models import BudgetExceeded, Ledger, Model, ModelError, Price
from code_prompting.optimize import evaluate
from code_prompting.programs import CodeProgram, PolicyProgram, TextProgram
from code_prompting.tasks import Problem, load_task

CASES = load_task("example").parts["all"][:6]
PRICE = Price(2, 8)


@pytest.fixture
def api(server, monkeypatch):
    monkeypatch.setattr("code_prompting.models.batches._FIRST_POLL_SECONDS", 0)
    return BatchApi(server)


def connect(server, name="openai/scripted", **options):
    return Model(name, base_url=server.url, **{"batch": True, "price": PRICE} | options)


def run(model, kind=TextProgram):
    with dspy.context(lm=model):
        return evaluate(kind(), CASES)


def sizes(api):
    return [len(lines) for lines in api.submitted]


def test_each_stage_is_one_batch_at_half_price_with_the_same_answers(server, api, tmp_path):
    batched, direct = connect(server), connect(server, batch=False, cache_dir=tmp_path / "other")
    answers = [made.reply for made in run(batched, CodeProgram).predictions]
    assert (len(api.submitted), server.requests) == (3, [])
    assert [made.reply for made in run(direct, CodeProgram).predictions] == answers
    sent = [line["body"] for lines in api.submitted for line in lines]
    assert sorted(map(json.dumps, sent)) == sorted(map(json.dumps, server.requests))
    full = direct.ledger.usage()
    assert batched.ledger.usage() == full | {"usd": pytest.approx(full["usd"] / 2)}

    server.requests.clear()
    run(connect(server, batch=False), CodeProgram)
    assert server.requests == []


def test_a_policy_is_written_in_one_batch_and_the_facts_are_extracted_in_the_next(server, api):
    server.script = playing()
    problems = [
        Problem(document=DOCUMENT, question=QUESTION, scenario=f"Case {n}. I am not a member.", answer="no")
        for n in range(5)
    ]
    with dspy.context(lm=connect(server)):
        assert evaluate(PolicyProgram(), problems).score == 100
    assert (sizes(api), server.requests) == ([1, 5], [])


def test_a_users_module_with_a_fallback_and_samples_pays_only_for_what_it_uses(server, api):
    class Voting(dspy.Module):
        def __init__(self):
            self.draft = dspy.Predict("scenario, question -> answer", temperature=1.0)
            self.choose = dspy.Predict("drafts -> answer")

        def forward(self, scenario, question):
            try:
                drafts = [self.draft(scenario=scenario, question=question).answer for _ in range(2)]
            except Exception:
                drafts = ["none"]
            return self.choose(drafts=" ".join(drafts))

    server.script = lambda body: f"<answer>{uuid.uuid4() if body['temperature'] else 'yes'}</answer>"
    assert run(connect(server), Voting).status == {"ok": 6}
    assert sizes(api) == [6, 6, 6]


def test_a_module_whose_prompts_never_repeat_is_stopped(server, api):
    class Stamped(dspy.Module):
        def forward(self, question):
            return dspy.Predict("question -> answer")(question=f"{question} {uuid.uuid4()}")

    with pytest.raises(ModelError, match="different prompts each time"):
        run(connect(server), Stamped)
    assert sizes(api) == [6]


@pytest.mark.parametrize("moment", ["on_create", "on_poll"])
def test_a_stopped_run_picks_up_its_batch(server, api, monkeypatch, moment):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        setattr(
            api,
            moment,
            lambda: patch.setattr("httpx2.Response.json", interrupt),
        )
        with pytest.raises(KeyboardInterrupt):
            run(connect(server))
    setattr(api, moment, lambda: None)
    model = connect(server)
    assert (run(model).status, sizes(api), model.ledger.usage()["calls"]) == ({"ok": 6}, [6], 6)


def test_a_batch_whose_creation_got_no_response_is_not_created_again(server, api):
    api.on_create = lambda: Raw(None)
    assert (run(connect(server)).status, sizes(api)) == ({"ok": 6}, [6])


def test_only_expired_missing_and_broken_lines_are_sent_again(server, api):
    def expire(state, lines):
        api.finish, state["status"] = lambda state, lines: lines, "expired"
        lines[0] |= {"response": None, "error": EXPIRED}
        lines[1]["response"] = {"status_code": 500, "body": {"error": {"message": "Oops."}}}
        lines[2]["response"]["body"]["choices"][0]["finish_reason"] = "abort"
        return lines[:-1]

    api.finish, model = expire, connect(server)
    assert (run(model).status, sizes(api), model.ledger.usage()["calls"]) == ({"ok": 6}, [6, 4], 6)


@pytest.mark.parametrize(
    ("fault", "status", "batches"),
    [
        (refusal(400, "An odd row."), "failed", [6]),
        (refusal(500, "An odd row."), "failed", [6, 1, 1]),
        (refusal(400, "Too long.", code="context_length_exceeded"), "overflow", [6]),
        (refusal(400, "Flagged.", code="invalid_prompt"), "filtered", [6]),
    ],
)
def test_a_line_that_fails_spoils_no_other(server, api, fault, status, batches):
    server.script = lambda body: fault if CASES[0].scenario[:40] in json.dumps(body) else guess(body)
    made = run(connect(server))
    assert (made.status, made.predictions[0].status, sizes(api)) == ({"ok": 5, status: 1}, status, batches)
    assert status != "failed" or "An odd row." in made.predictions[0].reason


def test_a_refused_field_is_left_out_of_the_next_batch(server, api):
    fault = refusal(400, "Unsupported value: 'temperature' does not support 0.", param="temperature")
    server.script = lambda body: fault if "temperature" in body else guess(body)
    assert (run(connect(server)).status, sizes(api)) == ({"ok": 6}, [6, 6])


def refusing(api, is_refused, message="Full.", at_creation=False):
    """Has the account's queue refuse some batches, as OpenAI does or as some of Azure's regions do."""
    error = {"code": "token_limit_exceeded", "message": message}

    def finish(state, lines):
        if is_refused(lines):
            state |= {"status": "failed", "errors": {"data": [error]}}
        return [] if state["status"] == "failed" else lines

    def create():
        if not is_refused(api.submitted[-1]):
            return None
        api.batches.popitem()
        return Raw(400, {"error": error})

    if at_creation:
        api.on_create = create
    else:
        api.finish = finish


@pytest.mark.parametrize("at_creation", [False, True])
def test_a_batch_that_is_too_large_for_the_account_is_split(server, api, at_creation):
    refusing(api, lambda lines: len(lines) > 3, at_creation=at_creation)
    assert (run(connect(server)).status, sizes(api)[-3:], api.files) == ({"ok": 6}, [6, 3, 3], {})


def test_a_batch_is_cut_at_once_to_a_stated_limit(server, api):
    refusing(api, lambda lines: len(lines) > 4, "Enqueued token limit reached. Limit: 600 enqueued tokens.")
    assert run(connect(server)).status == {"ok": 6}
    assert sum(sizes(api)[1:]) == sizes(api)[0] == 6


@pytest.mark.parametrize(("refusals", "shows_other"), [(4, False), (9, True)])
def test_a_queue_that_is_only_busy_is_waited_for(server, api, refusals, shows_other):
    if shows_other:
        api.batches["other"] = {"id": "other", "status": "in_progress"}, []
    refusing(api, lambda lines: len(api.submitted) <= refusals)
    assert (run(connect(server)).status, set(sizes(api))) == ({"ok": 6}, {6})


def test_a_size_that_was_lowered_grows_back(server, api):
    refusing(api, lambda lines: len(api.submitted) <= 7)
    assert (run(connect(server)).status, sizes(api)[-4:]) == ({"ok": 6}, [3, 1, 4, 1])


def test_a_queue_that_takes_nothing_stops_the_run(server, api):
    refusing(api, lambda lines: True)
    with pytest.raises(ModelError, match="no room for one call"):
        run(connect(server))


def test_files_at_the_service_expire_and_are_deleted_once_read(server, api):
    run(connect(server))
    ((state, _),) = api.batches.values()
    assert "expires_after[seconds]" in api.upload_fields[0]
    assert (state["output_expires_after"]["seconds"], api.files) == (30 * 86400, {})


def test_the_cache_and_a_batchs_record_are_their_owners_alone(server, api, tmp_path):
    modes = {}
    api.on_poll = lambda: modes.update({p.name: p.stat().st_mode for p in tmp_path.rglob("*") if p.is_file()})
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/replies-v1.sqlite").touch(mode=0o644)
    run(connect(server))
    assert {".sqlite", ".sqlite-wal", ".json"} <= {Path(name).suffix for name in modes}
    assert [name for name, mode in modes.items() if mode & 0o077] == []


@pytest.mark.parametrize(
    ("ending", "kept", "words"),
    [
        ({"status": "cancelled"}, 2, "was cancelled"),
        (
            {"status": "failed", "errors": {"data": [{"code": "model_mismatch", "message": "Odd."}]}},
            0,
            "Odd.",
        ),
    ],
)
def test_a_batch_that_ends_badly_stops_the_run_and_keeps_its_replies(server, api, ending, kept, words):
    api.finish = lambda state, lines: state.update(ending) or lines[:kept]
    with pytest.raises(ModelError, match=words):
        run(connect(server))
    api.finish = lambda state, lines: lines
    assert (run(connect(server)).status, sizes(api)) == ({"ok": 6}, [6, 6 - kept])


def test_a_batch_is_no_larger_than_the_budget_allows(server, api):
    with pytest.raises(BudgetExceeded):
        run(connect(server, ledger=Ledger(budget_tokens=100)))
    assert api.files == {}
    assert run(connect(server, ledger=Ledger(budget_tokens=6000))).status == {"ok": 6}
    assert sum(sizes(api)) == 6 > sizes(api)[0]


@pytest.mark.parametrize(
    ("version", "path"), [("", "/openai/v1/batches"), ("V", "/openai/batches?api-version=V")]
)
def test_azure_gets_its_own_paths_and_deployment(server, api, monkeypatch, version, path):
    monkeypatch.setenv("OPENAI_API_VERSION", version)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "k")
    monkeypatch.setenv("AZURE_OPENAI_BATCH_DEPLOYMENT", "bulk")
    assert run(Model("azure/mine", base_url=server.url.removesuffix("/v1"), batch=True)).status == {"ok": 6}
    line = api.submitted[0][0]
    assert (api.headers["api-key"], api.headers["authorization"]) == (
        ("k", None) if version else (None, "Bearer k")
    )
    assert (api.paths[-1], line["url"], line["body"]["model"]) == (path, "/chat/completions", "bulk")


def test_compare_searches_with_single_calls_and_scores_in_a_batch(cli, server, api, unreported):
    job = ("compare", "--programs=text", "--train-size=6", "--dev-size=3", "--test-size=4", "--trials=1")
    made = cli(*job, "--model", "openai/scripted", "--base-url", server.url, "--batch", "--json").json
    assert (sizes(api), made["usage"]["calls"]) == ([4], len(server.requests) + 4)


def test_a_model_that_takes_no_batches_is_refused(cli):
    assert "Drop --batch" in cli("compare", "--model", "ollama/any", "--batch", code=2).stderr


def test_predict_writes_and_reads_the_files_of_vllm(cli, server):
    def run_batch(printed, lost=0):
        _, _, _, source, _, target, _, model = shlex.split(printed.splitlines()[-1])
        lines = [json.loads(line) for line in Path(source).read_text().splitlines()]
        assert {(line["url"], line["body"]["model"]) for line in lines} == {("/v1/chat/completions", model)}
        outputs = [output_line(server, line) for line in lines]
        for line, output in zip(lines, outputs, strict=True):
            if "long rule" in line["body"]["messages"][-1]["content"]:
                output |= {"response": {"status_code": 400}, "error": "The maximum context length is 64."}
        Path(target).write_bytes(as_file(outputs)[: -lost or None])
        return [line["custom_id"] for line in lines]

    CodeProgram().save("code.json")
    Path("rows.csv").write_text(
        "document,question\nA long rule.,May I?\nCats may.,May I?\nDogs may.,May I?\n"
    )
    job = (
        "predict",
        "code.json",
        "rows.csv",
        "--out",
        "out.jsonl",
        *server.flags,
        "--batch-dir",
        "my batches",
    )
    first = cli(*job, code=3).stderr
    assert cli(*job, code=3).stderr == first
    # A crash tears the last line of the first file, so that call joins the second.
    sent = run_batch(first, lost=9)
    for _ in range(2):
        sent += run_batch(cli(*job, code=3).stderr)
    assert cli(*job, "--json").json["status"] == {"overflow": 1, "ok": 2}
    assert ([key for key in set(sent) if sent.count(key) > 1], server.requests) == ([sent[2]], [])
