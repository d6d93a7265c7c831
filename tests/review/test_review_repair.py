"""`review --repair`, on a scripted server. This tests what is done with a reply, not how good replies are."""

from pathlib import Path

import dspy
import pytest
from policy_scripts import shown
from reviewing import BOTH, DOCUMENT, POLICY, changed, spoil

from code_prompting import Model, load_policy
from code_prompting.review import accept_repair, propose_repairs, review_policy
from code_prompting.support import InputError

CHILDREN = "    for_children = 350 * min(c.children, 3)"
SLIPPED = CHILDREN.replace("350", "300")
LATE = "    if months_between(c.moved_on, c.claimed_on) >= 6:"


def edit(old, new):
    return f"<<<<<<< OLD\n{old}\n=======\n{new}\n>>>>>>> NEW\n"


def replying(*replies):
    waiting = [f"Reason: The amount differs.\n{reply}" for reply in replies]
    return lambda body: waiting.pop(0) if len(waiting) > 1 else waiting[0]


@pytest.fixture
def repair(review, server):
    return lambda *flags, code=4: review("--repair", *server.flags, *flags, code=code)


def test_nothing_is_written_until_a_repair_is_accepted_by_its_id(repair, server):
    spoil("new.policy", CHILDREN, SLIPPED)
    server.script = replying(edit(SLIPPED, CHILDREN))
    said = repair(*BOTH).stdout
    assert f"-{SLIPPED}\n+{CHILDREN}" in said and "Nothing is written" in said
    (proposed,) = repair(*BOTH, "--json").json["repairs"]
    assert (proposed["fitted"], proposed["question"], len(proposed["put_right"])) == (False, "", 8)
    assert (
        "No repair has the id" in repair(*BOTH, "--accept", "0000", "--accept", proposed["id"], code=2).stderr
    )
    assert SLIPPED in load_policy("new.policy").source
    assert repair(*BOTH, "--accept", proposed["id"], "--json", code=0).json["cases"]["disagree"] == 0
    assert load_policy("new.policy").source == POLICY
    assert len(server.requests) == 1


def test_a_repair_is_scored_on_rows_that_the_model_did_not_see(repair, server):
    spoil("new.policy", CHILDREN, SLIPPED)
    server.script = replying(edit(SLIPPED, CHILDREN))
    (proposed,) = repair("--cases", "cases.csv", "--json").json["repairs"]
    assert shown(server.requests[0]).count("Decided:") == len(proposed["shown"]) == 20 - proposed["tested"]
    assert proposed["put_right"] == [5, 9, 16, 19] and not {*proposed["put_right"]} & {*proposed["shown"]}
    assert proposed["fitted"], "With no document, nothing confirms it."


def test_a_change_that_the_text_does_not_support_is_marked_whatever_the_model_says(repair, server):
    spoil("cases.csv", "2024-07-15,none,no,1,2000,no,0", "2024-07-15,none,no,1,2000,yes,")
    server.script = replying(edit(LATE, LATE.replace(">= 6", ">= 7 or c.children == 5")))
    (proposed,) = repair(*BOTH, "--json", "--out", "review.html").json["repairs"]
    assert proposed["fitted"] and "decided wrongly" in proposed["question"]
    assert proposed["put_wrong"] == [18]
    assert "A question for you" in Path("review.html").read_text(encoding="utf-8")
    found = repair(*BOTH, "--json", "--accept", proposed["id"]).json["findings"]
    assert "fitted" in [finding["kind"] for finding in found]


def test_a_repair_says_how_many_of_its_disagreements_are_left(repair, server):
    spoil("new.policy", CHILDREN, SLIPPED)
    server.script = replying(edit(SLIPPED, f"{SLIPPED} + (100 if c.children == 2 else 0)"))
    assert "It leaves 6 of these disagreements unexplained." in repair("--cases", "cases.csv").stdout


def test_a_sound_edit_does_not_carry_an_unsupported_one(repair, server):
    spoil("new.policy", CHILDREN, SLIPPED)
    server.script = replying(edit(SLIPPED, CHILDREN) + edit(LATE, LATE.replace("6", "7")))
    diff = repair(*BOTH, "--json").json["repairs"][0]["diff"]
    assert diff.count("# fitted:") == 1 and diff.index("# fitted:") < diff.index(">= 7") < diff.index("350 *")


def test_the_model_may_answer_with_a_question_alone(repair, server):
    spoil("cases.csv", "1,800,no,0", "1,800,yes,")
    server.script = replying("Question: May some agency staff claim?")
    said = repair(*BOTH).stdout
    assert (
        "No repair for 1 disagreement" in said and "A question for you: May some agency staff claim?" in said
    )


def test_a_revised_document_is_followed_and_the_file_keeps_its_form(repair, server):
    spoil("rules.md", "£350", "£400")
    by_hand = changed(POLICY, "def allowance", "\n\ndef   allowance").replace("\n", "\r\n")
    Path("new.policy").write_bytes(by_hand.encode("utf-8-sig"))
    old = POLICY[POLICY.index("    # We add £350") : POLICY.index("\n    # We also repay")]
    server.script = replying(edit(old, old.replace("350", "400")))
    (proposed,) = repair("--document", "rules.md", "--json", code=0).json["repairs"]
    assert not proposed["fitted"] and "The document does not say" in shown(server.requests[0])
    repair("--document", "rules.md", "--accept", proposed["id"], code=0)
    assert Path("new.policy").read_bytes() == by_hand.replace("350", "400").encode("utf-8-sig")


def test_edits_made_after_the_proposal_survive_or_stop_it(review, server):
    spoil("new.policy", CHILDREN, SLIPPED)
    server.script = replying(edit(SLIPPED, CHILDREN))
    with dspy.context(lm=Model("vllm/scripted", base_url=server.url)):
        (proposed,) = propose_repairs(review_policy("new.policy", document=DOCUMENT))
    spoil("new.policy", "Did you move from abroad?", "Did you live abroad?")
    assert accept_repair(proposed, "new.policy").source == POLICY.replace("move from abroad?", "live abroad?")
    with pytest.raises(InputError, match="no longer fits"):
        accept_repair(proposed, "new.policy")


def test_mistakes_in_a_reply_are_fed_back(repair, server):
    spoil("new.policy", CHILDREN, SLIPPED)
    server.script = replying(
        edit("no such line", ""), edit(SLIPPED, f"{CHILDREN} + c.pets"), edit(SLIPPED, CHILDREN)
    )
    assert repair(*BOTH, "--json").json["repairs"][0]["faults"] == []
    assert "stand nowhere" in shown(server.requests[1]) and "^" in shown(server.requests[2])


def test_a_model_that_gives_no_sound_change_leaves_the_work_incomplete(repair, server):
    spoil("rules.md", "£350", "£400")
    server.script = replying(edit(CHILDREN, "    import os"))
    assert "No repair for" in repair("--document", "rules.md", code=3).stdout
    assert load_policy("new.policy").source == POLICY


def test_no_call_is_made_for_a_policy_that_agrees_or_in_a_dry_run(repair, server):
    assert "nothing to repair" in repair("--cases", "cases.csv", code=0).stdout
    spoil("new.policy", CHILDREN, SLIPPED)
    assert repair(*BOTH, "--dry-run", "--json", code=0).json["estimate"]["expected"]["calls"] > 0
    assert server.requests == []
