"""The figures of Puerto et al. (2024), "Code Prompting Elicits Conditional Reasoning Abilities"."""

from ...results import Published
from ...tasks import BENCHMARKS, TaskData

_TASKS = ("conditionalqa", "sharc", "bgqa1", "bgqa2", "bgqa3")
# Table 1, with a column for each of those tasks.
_TEST = {
    ("GPT-3.5", "text"): (58.70, 62.95, 51.15, 37.42, 27.77),
    ("GPT-3.5", "code"): (60.60, 54.98, 58.67, 55.56, 50.29),
    ("Mixtral", "text"): (48.17, 53.77, 56.38, 39.64, 30.15),
    ("Mixtral", "code"): (44.73, 59.06, 53.33, 47.39, 44.72),
    ("Mistral", "text"): (35.74, 43.60, 47.40, 48.78, 47.86),
    ("Mistral", "code"): (33.28, 49.92, 53.80, 51.27, 48.79),
}
_DEV = {
    ("GPT-3.5", "text"): (56.54, 64.10, 53.16, 33.71, 31.50),
    ("GPT-3.5", "code"): (57.64, 58.54, 68.60, 55.85, 47.57),
    ("Mixtral", "text"): (46.60, 55.71, 58.31, 36.77, 32.06),
    ("Mixtral", "code"): (40.88, 58.96, 57.94, 45.32, 38.90),
    ("Mistral", "text"): (28.84, 37.56, 47.61, 47.29, 46.56),
    ("Mistral", "code"): (28.26, 53.42, 52.21, 54.27, 45.22),
}
_DEVIATION = {
    ("GPT-3.5", "text"): (0.08, 0.10, 1.67, 10.37, 13.39),
    ("GPT-3.5", "code"): (1.42, 1.22, 1.09, 4.06, 2.68),
    ("Mixtral", "text"): (0.99, 2.51, 1.77, 0.09, 1.79),
    ("Mixtral", "code"): (1.84, 3.44, 5.52, 0.54, 7.33),
    ("Mistral", "text"): (0.02, 0.78, 0.92, 1.97, 2.92),
    ("Mistral", "code"): (10.03, 0.93, 0.95, 1.42, 10.75),
}
# Table 4: GPT-3.5's memory errors where its answer was right, and where it was wrong.
MEMORY_ERRORS = {
    "conditionalqa": {"text": (71.08, 60.79), "code": (4.39, 11.39)},
    "bgqa1": {"text": (39.33, 51.65), "code": (8.84, 22.12)},
    "bgqa2": {"text": (44.79, 52.54), "code": (15.04, 24.75)},
    "bgqa3": {"text": (54.01, 52.13), "code": (14.21, 16.98)},
}


def paper_task(data: TaskData) -> str:
    """The benchmark's name if the paper used it, and otherwise nothing. A table may have the same name."""
    name = data.task.name
    if name not in _TASKS:
        return ""
    benchmark = BENCHMARKS[name]
    return name if (data.task.labels, data.aliases) == (benchmark.task.labels, benchmark.aliases) else ""


def published_scores(task: str) -> list[Published]:
    if task not in _TASKS:
        return []
    n = _TASKS.index(task)
    return [
        Published(
            model=row[0], program=row[1], test=_TEST[row][n], dev=_DEV[row][n], deviation=_DEVIATION[row][n]
        )
        for row in _TEST
    ]
