"""Score the recorded ShARC replies as the benchmark does: over four classes, and by BLEU.

python benchmarks/sharc_scores.py DATA, where DATA holds benchmarks/ and recorded/.
"""

import sys
from pathlib import Path

from code_prompting.experiments import score_replies
from code_prompting.tasks import load_task

METRICS = ("micro_accuracy", "macro_accuracy", "bleu_1", "bleu_4")


def main(folder: Path) -> None:
    data = load_task("sharc", data_dir=folder / "benchmarks")
    print("| Model | Program | Seed | Micro accuracy | Macro accuracy | BLEU-1 | BLEU-4 |")
    print("|---" * 7 + "|")
    for path in sorted((folder / "recorded").glob("sharc.dev.*.jsonl")):
        model, program, seed = path.stem.removeprefix("sharc.dev.").rsplit(".", 2)
        metrics = score_replies(data, [path]).results["programs"][path.stem]["metrics"]
        figures = [f"{metrics[name]:.1f}" for name in METRICS]
        print("|", " | ".join([model, program, seed.removeprefix("seed"), *figures]), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
