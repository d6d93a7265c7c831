"""Make runs for the report's tests, and read what a report writes."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

from bs4 import BeautifulSoup

from code_prompting.experiments import Settings, score_replies
from code_prompting.tasks import Task, TaskData

CODE = """# Cats may enter.
if is_cat:
    may_enter = True
else:
    may_enter = False
# I am a cat.
is_cat = True
# May I enter?
question = may_enter"""


def run_of(folder, problems, replies, task=None, **options):
    """`replies` gives each program's rows, in the problems' order."""
    folder.mkdir(exist_ok=True)
    files = [folder / f"{name}.jsonl" for name in replies]
    for file, rows in zip(files, replies.values(), strict=True):
        file.write_text("".join(json.dumps({"index": n, **row}) + "\n" for n, row in enumerate(rows)))
    data = TaskData(task=task or Task(), parts={"dev": problems})
    return score_replies(data, files, Settings(out=folder / "run"), **options)


def read_page(path):
    return BeautifulSoup(Path(path).read_text(encoding="utf-8"), "lxml")


def exported(path):
    """`run/report_tables/cost.csv` finds the file whose name goes on to give the task, model and so on."""
    path = Path(path)
    (found,) = path.parent.glob(f"{path.stem.replace('_', '-')}_*{path.suffix}")
    return found


def read_csv(path):
    with exported(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def words_in_chart(path):
    return [text.text for text in ElementTree.parse(exported(path)).iter("{http://www.w3.org/2000/svg}text")]
