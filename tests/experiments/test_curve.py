from statistics import fmean, stdev

import pytest
from scripted import Raw, guess, is_translation

pytestmark = pytest.mark.usefixtures("unreported")

SMALL = ("--train-size", 24, "--dev-size", 6)


def points(results):
    return {(entry["program"], entry["per_class"]): entry for entry in results["curve"]["points"]}


def test_each_point_is_a_mean_over_seeds_with_its_tokens(cli, server):
    job = ("curve", *server.flags, *SMALL, "--per-class", "2,0,1", "--seeds", 2)
    results = cli(*job, "--json").json
    found = points(results)
    for program in ("text", "code"):
        line = [found[program, count] for count in (0, 1, 2)]
        assert [entry["score"] for entry in line] == [fmean(entry["scores"]) for entry in line]
        assert [entry["deviation"] for entry in line] == [stdev(entry["scores"]) for entry in line]
        assert (
            line[0]["cost"]["prompt_tokens"]
            < line[1]["cost"]["prompt_tokens"]
            < line[2]["cost"]["prompt_tokens"]
        )
    for entry in results["curve"]["differences"]:
        count = entry["per_class"]
        assert entry["delta"] == pytest.approx(found["code", count]["score"] - found["text", count]["score"])
        assert entry["low"] <= entry["delta"] <= entry["high"]
    demonstrations = [str(body["messages"][1:-1]) for body in server.requests if not is_translation(body)]
    assert len(set(demonstrations)) == 1 + 2 * 2 * 2
    assert {len(body["messages"]) // 2 - 1 for body in server.requests if not is_translation(body)} == {
        0,
        3,
        6,
    }
    assert max(map(len, cli(*job).stdout.splitlines())) <= 80


def test_the_studies_reuse_the_first_candidate_of_compare(cli, server):
    cli("compare", *server.flags, *SMALL, "--test-size", 3, "--trials", 1)
    assert (
        cli("curve", *server.flags, *SMALL, "--per-class", 1, "--seeds", 1, "--json").json["usage"]["calls"]
        == 0
    )
    assert (
        cli("ablate", *server.flags, *SMALL, "--ablations", "anonymous", "--json").json["usage"]["calls"] == 6
    )
    server.requests.clear()
    cli("probe", *server.flags, *SMALL, "--facts", 1, "--no-controls")
    assert all("grammar" in body or "Split" in body["messages"][0]["content"] for body in server.requests)


def test_a_point_that_does_not_fit_is_shown_and_not_sent(cli, server):
    job = ("curve", *server.flags, *SMALL, "--per-class", "1,4,50", "--seeds", 1, "--context-tokens", 2800)
    results = cli(*job, "--json").json
    states = [entry["state"] for entry in results["curve"]["points"]]
    assert states == ["scored", "scored", "scored", "does not fit", "too few to draw", "too few to draw"]
    assert not any(
        len(b["messages"]) > 8 and "# Rules" in b["messages"][-1]["content"] for b in server.requests
    )
    assert [[point["x"] for point in line["points"]] for line in results["charts"][0]["series"]] == [
        [1, 4],
        [1],
    ]
    assert "does not fit" in cli(*job).stdout


def test_a_point_that_the_server_refuses_is_not_scored_as_wrong(cli, server):
    refusal = Raw(400, {"error": {"message": "This model's maximum context length is 2048 tokens."}})
    server.script = lambda body: refusal if len(body["messages"]) > 8 else guess(body)
    found = points(cli("curve", *server.flags, *SMALL, "--per-class", "1,2", "--seeds", 1, "--json").json)
    assert (found["text", 1]["state"], found["text", 2]["state"]) == ("scored", "does not fit")


def test_a_curve_with_no_point_says_what_to_do(cli, server):
    assert "No point could be scored" in cli("curve", *server.flags, *SMALL, "--context-tokens", 100).stdout


@pytest.mark.parametrize("flags", [("--per-class", "1,two"), ("--per-class", "-1"), ("--seeds", 0)])
def test_bad_counts_are_refused(cli, server, flags):
    assert flags[0] in cli("curve", *server.flags, *flags, code=2).stderr
