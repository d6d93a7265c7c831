"""The page in Firefox. Playwright cannot drive Debian's build, so this speaks its Marionette protocol."""

import json
import shutil
import socket
import subprocess
import time

import pytest
from policy_serving import RELOCATION, listening

from code_prompting.policies import load_policy
from code_prompting.serving import create_app

# With no look-up of names, Firefox can reach only the address that the test gives it.
PREFERENCES = 'user_pref("marionette.port", 0);\nuser_pref("network.dns.disabled", true);\n'


@pytest.fixture
def firefox(tmp_path):
    """Gives a function that sends one WebDriver command."""
    if not (program := shutil.which("firefox-esr")):
        pytest.skip("needs firefox-esr on the path")
    (tmp_path / "user.js").write_text(PREFERENCES)
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", tmp_path]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    port, deadline = tmp_path / "MarionetteActivePort", time.monotonic() + 90
    try:
        while not (port.exists() and port.read_text()):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), 90) as connection:
            replies = connection.makefile("rb")

            def receive():
                length = b"".join(iter(lambda: replies.read(1) or b":", b":"))
                return json.loads(replies.read(int(length)))

            def send(name, **parameters):
                message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
                connection.sendall(b"%d:%b" % (len(message), message))
                _, _, error, result = receive()
                assert not error, error["message"]
                return result.get("value")

            receive()
            send("NewSession", timeouts={"implicit": 20_000})
            yield send
    finally:
        process.terminate()
        process.wait()


def test_an_interview_with_a_token_a_refusal_back_and_starting_again(firefox):
    def find(path):
        (element,) = firefox("FindElement", using="xpath", value=path).values()
        return element

    def question(words):
        return f"//*[@aria-busy='false']//fieldset[contains(legend, '{words}')]"

    def press(name):
        firefox("ElementClick", id=find(f"//button[.='{name}']"))

    def tick(words, label):
        firefox("ElementClick", id=find(f"{question(words)}//label[contains(., '{label}')]"))
        press("Continue")

    def write(words, text):
        box = find(f"{question(words)}//input")
        firefox("ElementClear", id=box)
        firefox("ElementSendKeys", id=box, text=text)
        press("Continue")

    with listening(create_app(load_policy(RELOCATION), token="a+b")) as address:
        firefox("Navigate", url=f"{address}/#token=a+b")
        tick("contract", "Permanent")
        write("kilometres", "two years")
        find("//*[@role='alert'][contains(., 'cannot be read')]")
        write("kilometres", "50 mi")
        write("did you move", "0026-01-01")
        find("//*[@role='alert'][contains(., 'four digits')]")
        write("did you move", "2026-01-01")
        find(question("this claim"))
        firefox("Back")
        find(question("did you move"))
        press("Continue")
        write("this claim", "2026-02-01")
        tick("last paid", "None")
        tick("abroad", "No")
        write("children", "1")
        write("removal", "1.2k")
        find("//*[@id='decision']//p[.='£3,470']")
        assert firefox("GetCurrentURL") == f"{address}/"
        press("Start again")
        find(question("contract"))
        firefox("Back")
        find(question("contract"))
        assert "Permanent" not in firefox("GetElementText", id=find("//*[@id='answers']"))
