import copy
import random
import shutil
from collections import Counter

import pytest
import torch
import transformers
from allennlp.common import Params
from allennlp.data import DataLoader

import qa_plugins
from qa_plugins.data.dataset_reader import SquadReader
from qa_plugins.datasets.examples import Example, Gold
from qa_plugins.datasets.reading import read_examples
from qa_plugins.errors import InputError
from qa_plugins.training.augmenters.passages import Excerpt, Layout
from qa_plugins.training.augmenters.questions import Keywords, LowerCase, Synonyms, Vague
from qa_plugins.training.initializers import ReaderInitializer
from qa_plugins.training.mixing import TemplateSource, with_negatives
from qa_plugins.training.negatives import NegativeMiner
from qa_plugins.training.templates import Templates
from tests.helpers import SAMPLE, allennlp, build, small_config

EXAMPLES = read_examples(str(SAMPLE))
HELD_OUT = str(SAMPLE.with_name("held_out.json"))


def loaded(mix):
    params = Params({"type": "qa_windows", "mix": copy.deepcopy(mix)})
    loader = DataLoader.from_params(params, reader=SquadReader(), data_path=str(SAMPLE))
    return [windows[0].example for windows in loader._questions]


def in_place(example):
    return all(example.contexts[0].startswith(gold.text, gold.start) for gold in example.answers)


def test_files_are_drawn_by_weight_and_the_same_each_time():
    mix = [
        {"weight": 2, "unanswerable_weight": 0},
        {"path": HELD_OUT, "weight": 0.5, "augmenters": [{"type": "qa_lower_case"}]},
    ]
    drawn, own = loaded(mix), [each.id for each in EXAMPLES if each.answers]
    assert Counter(each.id for each in drawn[: 2 * len(own)]) == dict.fromkeys(own, 2)
    rest = [each.question for each in drawn[2 * len(own) :]]
    assert len(rest) == 12 and all(map(str.islower, rest))
    assert [each.question for each in loaded(mix)] == [each.question for each in drawn]
    long = loaded([{"min_answer_words": 3, "unanswerable_weight": 0}])
    assert long and all(len(each.answers[0].text.split()) >= 3 for each in long)


def test_a_negative_is_a_similar_passage_without_the_answer():
    passages = [
        "The bridge opened in 1931.",
        "Work on the bridge ended in 1931, too.",
        "The bridge is painted grey.",
        "Otters eat fish.",
    ]
    asked = Example('Which year: "bridge" opening AND (why?', (passages[0],), (Gold("1931"),))
    miner = NegativeMiner([asked, *(Example("What?", (each,), ()) for each in passages)])
    found = [miner.negative(asked, random.Random(seed)) for seed in range(10)]
    assert {(*each.contexts, each.answers) for each in found} == {(passages[2], ())}
    assert NegativeMiner([asked]).negative(asked, random.Random(0)) is None


def test_negatives_are_mined_only_where_they_are_lacking():
    answerable = [each for each in EXAMPLES if each.answers]
    filled = with_negatives(answerable)
    assert 0.4 < sum(not each.answers for each in filled) / len(answerable) <= 0.5
    balanced = [*answerable[:4], *filled[-2:]]
    assert len(with_negatives(balanced)) == 6


@pytest.mark.parametrize(
    ("augmenter", "question", "expected"),
    [
        (LowerCase(), "When did it open?", "when did it open"),
        (Keywords(), "What is the height of the tower?", "height tower"),
        (Keywords(), "What is it?", "What is it?"),
        (Synonyms(), "Which is the biggest?", "Which is the largest?"),
        (LowerCase(share=0), "Who?", "Who?"),
    ],
)
def test_questions_are_reworded(augmenter, question, expected):
    assert augmenter(Example(question, ("Text.",)), random.Random(0)).question == expected


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("In 1990, what did Acme sell at the fair?", "What did they sell?"),
        ("What is the population of New Leeds?", "What is the population?"),
        ("Who is the Acme Group's auditor?", "Who is their auditor?"),
        ("Who won in the end?", "Who won in the end?"),
    ],
)
def test_only_answerable_questions_are_made_vague(question, expected):
    for answers, wanted in (((Gold("Text"),), expected), ((), question)):
        assert Vague()(Example(question, ("Text.",), answers), random.Random(0)).question == wanted


def test_an_excerpt_is_whole_sentences_around_every_answer():
    text = "Ann came. Bo won. Cy lost. Di left. Ed slept. Flo sang. Gil ran."
    asked = Example("Who?", (text,), (Gold("Cy", 18), Gold("Di", 27)))
    found = {Excerpt()(asked, random.Random(seed)).contexts[0] for seed in range(60)}
    assert found == {
        f"{before}Cy lost. Di left.{after}"
        for before in ("", "Bo won. ")
        for after in ("", " Ed slept.", " Ed slept. Flo sang.")
    }


@pytest.mark.parametrize("augmenter", [Layout(), Excerpt()])
def test_the_passage_changes_and_keeps_the_answer(augmenter):
    generator, changed = random.Random(0), 0
    for example in EXAMPLES * 5:
        varied = augmenter(example, generator)
        assert in_place(varied)
        assert [gold.text for gold in varied.answers] == [gold.text for gold in example.answers]
        changed += varied.contexts != example.contexts
    assert changed > 2 * len(EXAMPLES)


def test_the_shipped_templates_fill_every_slot_and_mark_their_answers():
    made = TemplateSource(count=1500).draw(None, random.Random(0))
    assert all(map(in_place, made)) and 0.2 < sum(not each.answers for each in made) / 1500 < 0.3
    assert not any(set("{}[]\x02\x03") & set(each.contexts[0] + each.question) for each in made)
    assert {"Yes", "No"} < {gold.text for each in made for gold in each.answers}


def test_your_own_templates(tmp_path):
    path = tmp_path / "templates.txt"
    text = "{n} = 1#\n= Shop\nCost | It is [{n} euros]. | Price?\nBoss | Ask [Bo]. | Who?\n"
    path.write_text(text)
    for seed in range(20):
        missing = Templates(str(path)).example(False, random.Random(seed))
        assert ("euros" in missing.contexts[0]) == (missing.question == "Who?")
    path.write_text(text.replace("[Bo]", "Bo"))
    with pytest.raises(InputError, match="templates.txt, line 4"):
        Templates(str(path))


def test_an_experiment_can_start_from_a_reader_or_part_of_the_way_to_it(archive):
    trained = qa_plugins.load(archive).backend.model.head.start.weight
    initializer, tensor = ReaderInitializer(str(archive), weight=0.25), torch.ones_like(trained)
    initializer(tensor, parameter_name="head.start.weight")
    torch.testing.assert_close(tensor, 0.75 + trained / 4)
    with pytest.raises(Exception, match="has no head.other of shape"):
        initializer(tensor, parameter_name="head.other")


def test_a_deeper_encoder_starts_with_what_a_shallow_one_learnt(tmp_path, sources):
    config = small_config(tmp_path, "compact_squad", sources, "{ trainer+: { cuda_device: -1 } }")
    allennlp("train", config, "-s", start := tmp_path / "shallow")
    trained = qa_plugins.load(start, cuda_device=-1).backend.model.embedder
    first = transformers.AutoModel.from_pretrained(sources.encoder).encoder.layer
    deep = shutil.copytree(sources.encoder, tmp_path / "deep")
    bert = transformers.BertModel(
        transformers.AutoConfig.from_pretrained(deep, num_hidden_layers=4)
    )
    bert.save_pretrained(deep)

    changes = f"""{{ start:: '{start}', pieces+:: {{ model_name: '{deep}' }},
        gated_layers:: [0, 1, 2], trainer+: {{ cuda_device: -1 }} }}"""
    ours = build(tmp_path, "compact_deep", sources, changes).model.embedder
    for number, layer in enumerate(bert.encoder.layer):
        learnt = trained.layers[number // 2].outer.weight - first[number // 2].output.dense.weight
        assert learnt.any()
        moved = ours.layers[number].outer.weight - layer.output.dense.weight
        torch.testing.assert_close(moved, learnt * (number % 2 == 0), atol=2e-8, rtol=0)
    for gate, source in zip(ours.gates, (0, 1, 1), strict=True):
        assert gate.score.weight.equal(trained.gates[source].score.weight)
