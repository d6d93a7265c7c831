import json

import dspy
import pytest
from hypothesis import given, settings, strategies as st
from scripted import ScriptedServer, completion, guess, is_translation

from code_prompting.logic import split_blocks
from code_prompting.models import Model
from code_prompting.programs import CheckedProgram, CodeProgram, TextProgram, load_program
from code_prompting.programs.modules import shown_to_answer
from code_prompting.support import InputError
from code_prompting.tasks import Task, load_task, read_translations

CASE = {
    "document": "Members over 60 get a discount. Nobody else does.",
    "scenario": "I am a member.",
    "question": "Do I get a discount?",
}
RULE = "1. if is_member and age > 60:\n    discount = True\nelse:\n    discount = False\n2. pass"
LOGIC = Task(dialect="logic")


def bound(program, server):
    program.set_models(Model("vllm/scripted", base_url=server.url))
    return program


def last_message(body):
    return body["messages"][-1]["content"]


def policy_script(facts="is_member = True", answer="Answer: yes"):
    def script(body):
        if not is_translation(body):
            return answer
        return RULE if last_message(body).startswith("Rules:") else f"1. {facts}\n2. question = discount"

    return script


def test_the_two_programs_differ_only_in_their_input(server):
    server.script = policy_script()
    bound(TextProgram(), server)(**CASE)
    bound(CodeProgram(), server)(**CASE)
    text, code = server.requests[0], server.requests[-1]
    assert text | {"messages": text["messages"][:-1]} == code | {"messages": code["messages"][:-1]}
    assert [block.sentence for block in split_blocks(last_message(code))] == last_message(text).splitlines()


def test_functions_are_not_offered_as_facts_and_a_comment_keeps_its_body(server):
    rule = "if max(age, years) > 60 and is_member == true:  # seniors\n    discount = True"
    server.script = lambda body: f"1. {rule}\n2. pass  # no rule"
    made = bound(CodeProgram(), server)(**CASE)
    assert rule in made.code
    assert last_message(server.requests[1]).startswith("Inputs: age, years, is_member\nOutcomes: discount")


def test_aligned_code_gets_every_sentence_as_a_comment(server):
    server.script = policy_script()
    made = bound(CodeProgram(), server)(**CASE)
    assert made.code == (
        "# Rules:\n# Members over 60 get a discount.\n"
        "if is_member and age > 60:\n    discount = True\nelse:\n"
        "    discount = False\n# Nobody else does.\n# Facts:\n# I am a member.\nis_member = True\n"
        "# Question:\n# Do I get a discount?\nquestion = discount"
    )
    assert (made.answer, made.status, made.gaps) == ("yes", "ok", 0)


def test_a_document_is_translated_once_and_its_variables_are_shown(server):
    server.script = policy_script()
    program = bound(CodeProgram(), server)
    for age in range(5):
        program(**CASE | {"scenario": f"I am {age}."})
    asked = [last_message(body) for body in server.requests if is_translation(body)]
    assert sum("Members over 60" in text for text in asked) == 1
    assert asked[1].startswith("Inputs: is_member, age (number)\nOutcomes: discount\n")


def test_a_long_document_is_translated_by_section_and_sections_are_shared(server):
    sections = [
        f"<h1>Part {n}</h1>\n" + "\n".join(f"<p>Rule {n}-{k} holds.</p>" for k in range(9)) for n in range(3)
    ]
    program = bound(CodeProgram(), server)
    first = program(**CASE | {"document": "\n".join(sections[:2])})
    program(**CASE | {"document": "\n".join(sections[::2])})
    assert sum(last_message(body).startswith("Rules:") for body in server.requests) == 3
    assert first.gaps == 0


def test_logic_rules_are_translated_in_one_call(server):
    bound(CodeProgram(LOGIC), server)(**CASE)
    assert [is_translation(body) for body in server.requests] == [True, False]


def test_the_rewrite_style_uses_the_models_own_comments(server):
    server.script = lambda body: (
        "Sure!\n```python\n# Altered\nx = 1\n```\nDone." if is_translation(body) else "No."
    )
    made = bound(CodeProgram(style="rewrite"), server)(**CASE)
    assert (made.code, made.answer) == ("# Altered\nx = 1", "no")


@pytest.mark.parametrize(
    ("reply", "codes", "gaps"),
    [
        ("1. a = 1\n3. c = 3\n4. q = a", ["a = 1", "", "c = 3", "q = a"], 1),
        ("1. Members over 60 get a discount.\n2. b = 2\n3. ???\n4. q = b", ["", "b = 2", "", "q = b"], 2),
        (
            "Here you go:\n```\n1) a = 1\n2: pass\n3. `c = 3`\n4. q = a\n```\nEnjoy",
            ["a = 1", "", "c = 3", "q = a"],
            0,
        ),
        (
            "1. a = 1\n2. b = 2\n3. c = 3\n4. q = a\n\nRules:\n1. z = 9\n5. y = 8",
            ["a = 1", "b = 2", "c = 3", "q = a"],
            0,
        ),
        (
            "1. if a:\n       b = 1\n   else:\n       b = 2\n# Note\n2. c = 1",
            ["if a:\n    b = 1\nelse:\n    b = 2", "c = 1", "", ""],
            2,
        ),
        ("<think>1. wrong = 1</think>\n1. a = 1", ["a = 1", "", "", ""], 3),
        (completion("1. a = 1\n2. if b and", "length"), ["a = 1", "", "", ""], 3),
        ("", ["", "", "", ""], 4),
    ],
)
def test_a_missing_or_garbled_line_leaves_its_comment_alone_and_is_counted(server, reply, codes, gaps):
    server.script = lambda body: reply if is_translation(body) else "Answer: no"
    made = bound(CodeProgram(LOGIC), server)(**CASE)
    assert [block.code for block in split_blocks(made.code) if not block.sentence.endswith(":")] == codes
    assert made.gaps == gaps


def test_no_translation_can_lose_or_alter_a_sentence(server):
    program = bound(CodeProgram(LOGIC), server)
    pieces = st.sampled_from(
        ["1. ", "2) ", "3.", "9999999. ", "\n", "\r", "\u2028", "# x", "a = 1", "```", "if a:", "  ", "`"]
    )

    @settings(max_examples=150, derandomize=True, deadline=None)
    @given(st.lists(pieces | st.text(max_size=5), max_size=20).map("".join))
    def holds(reply):
        server.script = lambda _: reply
        case = CASE | {"question": f"Is it number {len(server.requests)}?"}
        comments = [block.sentence for block in split_blocks(shown_to_answer(program, **case))]
        assert comments == shown_to_answer(TextProgram(), **case).splitlines()

    holds()


@pytest.mark.parametrize("kind", [TextProgram, CodeProgram, CheckedProgram])
def test_an_unreadable_reply_has_its_own_status_and_no_second_call(server, kind):
    server.script = policy_script(answer="What lovely weather")
    made = bound(kind(), server)(**CASE)
    assert (made.answer, made.status) == (None, "unreadable")
    assert sum(not is_translation(body) for body in server.requests) == 1


def test_the_check_withdraws_a_yes_that_lacks_a_fact_and_names_it(server):
    server.script = policy_script()
    made = bound(CheckedProgram(), server)(**CASE)
    assert (made.model_answer, made.answer, made.check, made.missing) == (
        "yes",
        "unknown",
        "changed",
        ["age"],
    )
    assert "Members over 60 get a discount." in made.sources


def test_an_input_set_to_none_is_missing_even_beside_a_sentence_with_no_code(server):
    script = policy_script()
    case = "1. is_member = True\n2. pass\n3. age = None\nquestion = discount"
    server.script = lambda body: case if last_message(body).startswith("Inputs:") else script(body)
    made = bound(CheckedProgram(), server)(**CASE | {"scenario": "I am a member. I like cake."})
    assert (made.answer, made.missing) == ("unknown", ["age"])


def test_the_check_speaks_in_the_tasks_own_labels(server):
    server.script = policy_script("is_member = False", "Answer: granted")
    task = Task(labels=("granted", "refused"), truth={"true": "granted", "false": "refused"})
    program = bound(CheckedProgram(task), server)
    assert program(**CASE).answer == "refused"
    server.script = policy_script("is_member = True", "Answer: granted")
    made = program(**CASE | {"scenario": "I joined."})
    assert (made.answer, made.check) == ("granted", "undecided")


def test_a_task_built_by_hand_knows_what_yes_and_no_mean(server):
    server.script = policy_script()
    assert bound(CheckedProgram(Task(name="mine")), server)(**CASE).answer == "unknown"


def test_another_model_can_translate(server):
    with ScriptedServer() as cheaper:
        program = CodeProgram()
        program.set_models(Model("vllm/big", base_url=server.url), Model("vllm/small", base_url=cheaper.url))
        program(**CASE)
        assert [is_translation(body) for body in cheaper.requests] == [True, True]
    assert [is_translation(body) for body in server.requests] == [False]


def test_programs_work_with_dspys_own_language_model(server):
    lm = dspy.LM("hosted_vllm/scripted", api_base=server.url, api_key="none", cache=False)
    with pytest.MonkeyPatch.context() as patch, dspy.context(lm=lm):
        patch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        assert CodeProgram()(**CASE).status == "ok"
    assert lm.history[-1]["messages"][-1]["content"].startswith("# Rules:")


@pytest.mark.parametrize("kind", [TextProgram, CodeProgram, CheckedProgram])
def test_dspys_optimizers_take_our_programs(server, kind, tmp_path):
    rows = load_task("example").parts["all"][:24]
    examples = [dspy.Example(**row.inputs(), answer=row.answer).with_inputs(*row.inputs()) for row in rows]
    optimizer = dspy.BootstrapFewShot(metric=lambda gold, made, trace=None: gold.answer == made.answer)
    with dspy.context(lm=Model("vllm/scripted", base_url=server.url)):
        compiled = optimizer.compile(kind(), trainset=examples)
        compiled.save(tmp_path / "program.json")
    server.requests.clear()
    load_program(tmp_path / "program.json")(**CASE)
    assert all(len(body["messages"]) > 2 for body in server.requests)
    assert server.requests[-1]["messages"][2]["content"].startswith("I weighed the rules.\nAnswer: ")


def test_dspys_load_restores_the_task_and_style(server, tmp_path):
    saved = CodeProgram(Task(labels=("in", "out"), dialect="logic"), style="rewrite")
    saved.answer.demos = [{"code": "x = 1", "cot": "So.", "answer": "in"}]
    saved.save(tmp_path / "code.json")
    loaded = bound(CodeProgram(), server)
    loaded.load(tmp_path / "code.json")
    assert loaded(**CASE).answer in ("in", "out")
    assert {name for name, _ in loaded.named_predictors()} == {"answer", "translate"}
    assert loaded.answer.turns() == [("x = 1", "So.\nAnswer: in")]
    with pytest.raises(InputError, match="code program"):
        TextProgram().load(tmp_path / "code.json")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda state: state["code_prompting"].update(version=99), "newer"),
        (lambda state: state.pop("answer"), "damaged"),
        (lambda state: state.pop("code_prompting"), "not a saved program"),
        (lambda state: state["answer"].update(demos=[{"code": 1, "cot": "", "answer": "no"}]), "damaged"),
        (lambda state: state["code_prompting"]["task"].update(dialect="prose"), "damaged|dialect"),
        (lambda state: state["code_prompting"]["task"].update(labels=[1, 2]), "damaged|labels"),
        (lambda state: state["code_prompting"]["options"].update(max_tokens="many"), "damaged|max_tokens"),
    ],
)
def test_a_damaged_or_newer_file_gets_a_clear_error(tmp_path, damage, message):
    state = CodeProgram().dump_state()
    damage(state)
    (tmp_path / "code.json").write_text(json.dumps(state))
    with pytest.raises(InputError, match=message):
        load_program(tmp_path / "code.json")


def test_users_can_supply_translation_demonstrations(server, tmp_path):
    path = tmp_path / "mine.txt"
    path.write_bytes(
        b"\xef\xbb\xbf#rules:\r\n# Dogs may enter. \r\nenter = is_dog \r\n\r\n"
        b"# QUESTION:\r\n# May I?\r\nquestion = enter\r\n"
    )
    assert " \n" not in read_translations(path)[0]
    server.script = guess
    bound(CodeProgram(Task(translations=read_translations(path))), server)(**CASE)
    assert [m["content"] for m in server.requests[0]["messages"][1:3]] == [
        "Rules:\n1. Dogs may enter.",
        "1. enter = is_dog",
    ]
    path.write_text("# Rules:\n# Dogs may enter.\nenter = is_dog\n")
    with pytest.raises(InputError, match="Demonstration 1 .* must end"):
        read_translations(path)
