from .terminal import dollars as dollars, table as table, usage_sentence as usage_sentence
