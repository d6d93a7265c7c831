"""Read the answer out of a model's reply. Nothing here calls a model, or sees the gold answer.

`text` finds the part of a reply that the model meant to be read. `values` reads a number or a date from it,
and `reading` quoted phrases. For labels, `prose` judges what a sentence implies, and `weighing` chooses.

Every pattern here bounds its repeats or cannot backtrack, so reading takes linear time.
"""
