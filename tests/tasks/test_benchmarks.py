import io
import json
import threading
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from code_prompting.support import CodePromptingError, InputError
from code_prompting.tasks import Problem, answer_class, load_task, split_task

GAME = {
    "facts": "The owl sings.",
    "rules": "Rule1: If the owl sings, the fox hides.",
    "preferences": "Rule1 wins.",
    "example": "A game. The owl sings. Does the fox hide?",
    "proof": 'Rule1 applies. So it holds and the answer is "yes".',
    "label": "proved",
}
TALK = {
    "utterance_id": "u1",
    "snippet": "Members row free.",
    "scenario": "",
    "question": "Do I row free?",
    "history": [{"follow_up_question": "Do you\nrow?", "follow_up_answer": "Yes"}],
    "answer": "Are you a member?",
}
PAGE = ["<h1>Club</h1>", "<p>Welcome.</p>", "<h2>Bikes</h2>", "<p>None.</p>", "<h2>Boats</h2>", "<p>£5.</p>"]
ASKED = {"id": "q", "url": "club", "scenario": "I row.", "question": "Cost?", "answers": [["£5", []]]}
QUESTIONS = [
    ASKED | {"evidences": ["<p>£5.</p>"]},
    ASKED | {"evidences": [], "answers": []},
    ASKED | {"evidences": ["<p>Gone.</p>"]},
    ASKED | {"evidences": [], "url": "elsewhere"},
]


def archive(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as writer:
        for name, rows in files.items():
            writer.writestr(name, json.dumps(rows))
    return packed.getvalue()


FILES = {
    "/BoardgameQA.zip": archive(
        {
            f"BoardgameQA/BoardgameQA-Main-depth{depth}/{split}.json": [GAME] * depth
            for depth in (1, 2)
            for split in ("train", "valid", "test")
        }
    ),
    "/sharc1-official.zip": archive(
        {
            "sharc1-official/json/sharc_dev.json": [TALK],
            "sharc1-official/json/sharc_test.json": [TALK | {"answer": None}],
        }
    ),
    "/train.json": json.dumps(QUESTIONS[:1]).encode(),
    "/dev.json": json.dumps(QUESTIONS).encode(),
    "/documents.json": json.dumps([{"url": "club", "contents": PAGE}]).encode(),
}


@pytest.fixture(autouse=True)
def mirror(monkeypatch):
    """A loopback server in place of the official addresses."""

    class Mirror(BaseHTTPRequestHandler):
        requests, files = [], dict(FILES)

        def do_GET(self):
            self.requests.append(self.path)
            self.send_response(200 if self.path in self.files else 404)
            self.end_headers()
            self.wfile.write(self.files.get(self.path, b""))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("CODE_PROMPTING_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield Mirror
        server.shutdown()


def test_boardgameqa_downloads_once_for_all_depths(mirror):
    first, second = load_task("bgqa1"), load_task("bgqa2")
    assert mirror.requests == ["/BoardgameQA.zip"]
    assert {name: len(part) for name, part in second.parts.items()} == {"train": 2, "dev": 2, "test": 2}
    assert first.parts["dev"] == [
        Problem(
            id="0",
            document="Rule1: If the owl sings, the fox hides. Rule1 wins.",
            scenario="The owl sings.",
            question="Does the fox hide?",
            answer="yes",
            rationale="Rule1 applies.\nSo it holds.",
        )
    ]


def test_sharc_reads_a_follow_up_as_unknown_and_drops_an_unlabelled_test():
    parts = load_task("sharc").parts
    assert list(parts) == ["dev"]
    assert (parts["dev"][0].answer, parts["dev"][0].history) == ("unknown", "Q: Do you row? A: Yes")


def test_conditionalqa_retrieves_by_evidence_and_counts_what_it_skips():
    data = load_task("conditionalqa")
    answered, unanswerable = data.parts["dev"]
    assert (answered.document.split("\n"), answered.answer) == (PAGE[:2] + PAGE[4:], ("£5",))
    assert (unanswerable.document.split("\n"), unanswerable.answer) == (PAGE[:2], ())
    assert data.skipped == {"dev: page missing": 1, "dev: evidence missing from the page": 1}


@pytest.mark.parametrize("body", [None, b"<html>Sign in</html>", FILES["/sharc1-official.zip"][:200]])
def test_a_failed_download_leaves_nothing_and_can_be_retried(mirror, tmp_path, body):
    mirror.files = {"/sharc1-official.zip": body} if body else {}
    with pytest.raises(CodePromptingError, match="Could not download.*--data-dir"):
        load_task("sharc", cache_dir=tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    mirror.files = FILES
    assert len(load_task("sharc", cache_dir=tmp_path).parts["dev"]) == 1


@pytest.mark.parametrize("level", ["", "BoardgameQA", "BoardgameQA/BoardgameQA-Main-depth2"])
def test_data_dir_takes_the_archive_as_it_unzips(mirror, tmp_path, level):
    zipfile.ZipFile(io.BytesIO(FILES["/BoardgameQA.zip"])).extractall(tmp_path)
    assert len(load_task("bgqa2", data_dir=tmp_path / level).parts["test"]) == 2
    with pytest.raises(InputError, match="holds no bgqa3 data"):
        load_task("bgqa3", data_dir=tmp_path / level)
    assert mirror.requests == []


@pytest.mark.parametrize("content", ["[{", '[{"other": 1}]', "7"])
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "json").mkdir()
    (tmp_path / "json/sharc_dev.json").write_text(content)
    with pytest.raises(InputError, match="sharc_dev.json"):
        load_task("sharc", data_dir=tmp_path)


def test_mistaken_arguments():
    with pytest.raises(InputError, match="no task called 'bgqa4'.*bgqa3"):
        load_task("bgqa4")
    with pytest.raises(InputError, match="--truth is for tables"):
        load_task("sharc", truth=["a", "b"])


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        *((f"bgqa{depth}", {"yes": 167, "no": 167, "unknown": 166}) for depth in (1, 2, 3)),
        ("sharc", {"yes": 804, "no": 766, "unknown": 700}),
        ("conditionalqa", {"yes": 98, "no": 45, "span": 128, "unanswerable": 14}),
    ],
)
def test_official_dev_sets(reference_data, name, classes):
    data = load_task(name, data_dir=reference_data / "benchmarks")
    assert Counter(answer_class(problem.answer) for problem in data.parts["dev"]) == classes
    splits = split_task(data)
    dev, test = ({p.origin or p.document for p in side} for side in (splits.dev, splits.test))
    assert not dev & test
    assert abs(len(splits.dev) - len(splits.test)) < 0.1 * len(data.parts["dev"])
