"""How much of its F1 does a reader keep when it must find the paragraph first?

python -m benchmarks.documents_quality DATA QUESTIONS [QUESTIONS ...] [--count N]
"""

from pathlib import Path

import qa_plugins
from benchmarks.documents_data import documents, parser, questions
from qa_plugins.answering.evaluation import measure
from qa_plugins.answering.reader import searched
from qa_plugins.answering.retrieval import recall

COLUMNS = (
    "Questions | Count | F1, given the paragraph | F1, from documents | Kept | F1, never abstaining"
    " | Recall at 1 | Recall of those read | Passages read | Calibration error"
)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("questions", type=Path, nargs="+", help="the answerable ones are asked")
    options.add_argument("--count", type=int, default=1000)
    args = options.parse_args()
    reader, collection = qa_plugins.load(args.model), documents(args.data, args.work)
    print(f"| {COLUMNS} |\n" + "|---" * (COLUMNS.count("|") + 1) + "|")
    for path in args.questions:
        examples = questions(path, args.count)
        given = measure(reader.nbest(examples)).get_metric(calibration=reader.calibration)["f1"]
        asked = list(searched(examples, collection))
        evaluation, search = measure(reader.nbest(asked)), recall(asked)
        scores = evaluation.get_metric(calibration=reader.calibration)
        always = evaluation.get_metric(calibration=reader.calibration, threshold=1)["f1"]
        print(
            f"| {path.name} | {len(examples):,} | {given:.1f} | {scores['f1']:.1f} "
            f"| {scores['f1'] / given:.0%} | {always:.1f} | {search['recall_at_1']:.1f} "
            f"| {search['recall']:.1f} | {search['passages_read']:.1f} "
            f"| {scores['calibration_error']:.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
