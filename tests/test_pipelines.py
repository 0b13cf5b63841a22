from collections import Counter

import pytest
import torch
import transformers

from qa_plugins import InputError
from qa_plugins.pipelines import pipeline
from tests.helpers import ROWS

PAIRS = [{"question": row["question"], "context": row["context"]} for row in ROWS[::16]]


@pytest.fixture(scope="module")
def ask(sources):
    return pipeline("question-answering", model=str(sources.roberta), device="cpu")


def by_the_book(path, row, max_seq_len, doc_stride, max_answer_len, align_to_words, count):
    """Each answer's score, from the tokenizer's own windows and words, one span at a time."""
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(path)
    cuts = {"truncation": "only_second", "max_length": max_seq_len, "stride": doc_stride}
    encoded = tokenizer(row["question"], row["context"], return_overflowing_tokens=True, **cuts)
    scores, nulls = Counter(), []
    for window in encoded.encodings:
        types = torch.tensor([window.type_ids]) * ("token_type_ids" in encoded)
        output = model(torch.tensor([window.ids]), token_type_ids=types)
        places = [0, *(i for i, side in enumerate(window.sequence_ids) if side == 1)]
        start, end = (
            dict(zip(places, side[0, places].softmax(0).tolist(), strict=True))
            for side in (output.start_logits, output.end_logits)
        )
        nulls.append(start[0] * end[0])
        spans = [(i, j) for i in places[1:] for j in places if 0 <= j - i < max_answer_len]
        for i, j in sorted(spans, key=lambda span: -start[span[0]] * end[span[1]])[:count]:
            first, last = (
                window.word_to_chars(window.word_ids[k], 1) if align_to_words else window.offsets[k]
                for k in (i, j)
            )
            scores[row["context"][first[0] : last[1]].lower()] += start[i] * end[j]
    assert len(nulls) > 1
    return scores + Counter({"": min(nulls)})


@pytest.mark.parametrize(("align", "count"), [(True, 18), (False, 4)])
def test_scores_mean_what_they_meant_in_transformers(sources, align, count):
    options = {"max_seq_len": 64, "doc_stride": 11, "max_answer_len": 5, "align_to_words": align}
    ask = pipeline(model=sources.bert, top_k=4, handle_impossible_answer=True, **options)
    for row, found in zip(PAIRS, ask(PAIRS), strict=True):
        expected = dict(by_the_book(sources.bert, row, **options, count=count).most_common(4))
        scores = {each["answer"].lower(): each["score"] for each in found}
        assert scores == pytest.approx(expected, rel=1e-3)


def test_every_call_form(ask):
    def plain(results):
        return [result | {"score": pytest.approx(result["score"], rel=1e-3)} for result in results]

    alone = [ask(**row) for row in PAIRS]
    assert list(alone[0]) == ["score", "start", "end", "answer"]
    assert ask(PAIRS[0]) == ask(PAIRS[:1]) == ask(*PAIRS[0].values()) == alone[0]
    questions, contexts = ([row[key] for row in PAIRS] for key in ("question", "context"))
    assert ask(question=questions, context=contexts, batch_size=2) == plain(alone)
    assert ask(PAIRS) == ask(X=PAIRS) == list(ask(row for row in PAIRS)) == plain(alone)
    assert ask(question=questions, context=contexts[0])[:1] == plain(alone[:1])
    assert [len(each) for each in ask(PAIRS, top_k=2)] == [2] * len(PAIRS)
    assert ask(question="Who?", context="a", top_k=5)["answer"] == "a"
    impossible = ask(question="Who?", context=" ", handle_impossible_answer=True)
    assert impossible == {"score": 1.0, "start": 0, "end": 0, "answer": ""}


def test_a_model_can_be_given_as_objects(sources, ask):
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(sources.roberta)
    tokenizer = transformers.AutoTokenizer.from_pretrained(sources.roberta)
    for parts in ((model, tokenizer), (model, None), (str(sources.roberta), tokenizer)):
        assert pipeline(model=parts[0], tokenizer=parts[1])(PAIRS[0]) == ask(PAIRS[0])


def test_any_model_serves_and_offsets_are_in_the_text_as_given(archive):
    context = "  \U0001f600 The \ufb01rm  was founded in\r\nShef\ufb01eld by Ada Lind."
    for model in (archive, None):
        found = pipeline(model=model)(question="Where was it founded?", context=context, top_k=3)
        assert all(context[each["start"] : each["end"]] == each["answer"] for each in found)
    assert found[0]["answer"] == "Shef\ufb01eld"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"context": ""}, "context must be a string"),
        ({"question": None}, "question must be a string"),
        ({"question": ["a", "b"], "context": ["c"]}, "2 questions and 1 contexts"),
        ({"top_k": 0}, "top_k"),
        ({"max_answer_len": 1.5}, "max_answer_len"),
        ({"max_seq_len": 50, "doc_stride": 60}, "larger than max_seq_len"),
        ({"max_seq_len": 50, "doc_stride": 45}, "must be more than doc_stride"),
    ],
)
def test_bad_calls_are_refused(ask, options, message):
    with pytest.raises(InputError, match=message):
        ask(**PAIRS[0] | options)


def test_other_tasks_and_options_do_not_pass_in_silence(ask):
    with pytest.raises(InputError, match="only 'question-answering'"):
        pipeline("summarization")
    with pytest.warns(UserWarning, match="ignores the option 'max_anser_len'"):
        ask(**PAIRS[0], max_anser_len=3)
