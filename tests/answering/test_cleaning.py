import numpy as np
import pytest
from hypothesis import given

import qa_plugins
from qa_plugins.answering.cleaning import clean
from tests.strategies import texts


@pytest.mark.parametrize(
    ("given_text", "seen"),
    [
        ("The \ufb01rm\u2019s o\ufb03ce", "The firm\u2019s office"),
        (
            "mea-\nsured, mea- \r\n  sured, mea\u00adsured, mea\ufffesured",
            "measured, " * 3 + "measured",
        ),
        ("COVID-\n19, Anglo-\nSaxon, pros -\ncons", "COVID-19, Anglo-Saxon, pros - cons"),
        ("a list-\n\nnext", "a list- next"),
        ("  a \t b\u00a0c\r\n\r\nd\x00e ", "a b c d e"),
        ("Bogota\u0301 \uff21\uff11", "Bogot\u00e1 A1"),
        ("10\u00b2 km, \u00bd", "10\u00b2 km, \u00bd"),
        (" \n", ""),
    ],
)
def test_what_the_model_sees(given_text, seen):
    assert clean(given_text).text == seen


@given(texts)
def test_every_character_leads_back_to_what_it_was_made_from(original):
    cleaned = clean(original)
    places = np.arange(len(cleaned.text))
    starts, ends = cleaned.starts_in_original(places), cleaned.ends_in_original(places + 1)
    assert (starts < ends).all() and (np.diff(starts) >= 0).all()
    for character, start, end in zip(cleaned.text, starts, ends, strict=True):
        source = original[start:end]
        assert character in source or character in clean(f"a{source}b").text + clean(source).text


@pytest.mark.parametrize(
    ("untidy", "answer"),
    [
        ("The \ufb01rm has its o\ufb03ce in Shef\ufb01eld.", "Shef\ufb01eld"),
        ("The firm has its of-\nfice in Shef-\r\nfield.", "Shef-\r\nfield"),
        ("The firm has its of\u00adfice in Shef\u00adfield.", "Shef\u00adfield"),
        ("  The   firm has\tits office   in  Sheffield. ", "Sheffield"),
    ],
)
def test_untidy_text_is_answered_as_tidy_text_is(untidy, answer):
    reader, question = qa_plugins.load("builtin:compact"), "Where is the firm's o\ufb03ce?"
    tidy = reader.answer("Where is the firm's office?", "The firm has its office in Sheffield.")
    found = reader.answer(question, untidy)
    assert untidy[found.start : found.end] == found.answer == answer
    assert found.confidence == pytest.approx(tidy.confidence, abs=1e-4)
