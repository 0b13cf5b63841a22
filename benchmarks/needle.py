"""Is a fact still found among unrelated paragraphs, and is one invented when it is not there?

python -m benchmarks.needle MODEL QUESTIONS UNRELATED
"""

import argparse
import json
import random
from collections import Counter

import qa_plugins
from qa_plugins.datasets.reading import read_examples
from qa_plugins.datasets.scoring import judge

FOUND_F1 = 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("questions", help="a labelled file")
    parser.add_argument("unrelated", help="a file on other subjects")
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--paragraphs", type=int, default=2000)
    args = parser.parse_args()
    generator, reader = random.Random(0), qa_plugins.load(args.model)
    passages = dict.fromkeys(each.contexts[0] for each in read_examples(args.unrelated))
    haystack = generator.sample(list(passages), args.paragraphs)
    answerable = [each for each in read_examples(args.questions) if each.answers]
    counts: Counter[str] = Counter()
    for example in generator.sample(answerable, args.count):
        place, golds = generator.randrange(len(haystack)), [text for text, _ in example.answers]
        for name, paragraphs in (
            ("alone", example.contexts),
            ("hidden", [*haystack[:place], *example.contexts, *haystack[place:]]),
            ("removed", haystack),
        ):
            answer = reader.answer(example.question, "\n\n".join(paragraphs)).answer
            counts[f"{name}: answered"] += bool(answer)
            counts[f"{name}: found"] += judge(answer, golds).score.f1 >= FOUND_F1
    print(json.dumps({"questions": args.count, **counts}, indent=2))


main()
