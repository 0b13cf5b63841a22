import math

import pytest
import torch
from allennlp.common import Params
from allennlp.data import Batch, DatasetReader, Instance, Token, Vocabulary
from allennlp.data.fields import TextField

import qa_plugins
from qa_plugins import InputError
from qa_plugins.answering.featurizers.contextual import wikitext_pieces
from qa_plugins.answering.tagging import Tagger
from qa_plugins.data.batching import to_tensors
from qa_plugins.data.indexers import CharacterIndexer, FeatureIndexer, WordIndexer
from qa_plugins.data.tokenizers import WordTokenizer
from qa_plugins.data.vocabulary import VectorVocabulary
from tests.helpers import FIXTURES


def tensors(indexers, *pairs):
    reader = DatasetReader.from_params(Params({"type": "qa_squad", "token_indexers": indexers}))
    instances = [reader.text_to_instance(*pair) for pair in pairs]
    for instance in instances:
        reader.apply_token_indexers(instance)
    vocab = VectorVocabulary.from_vectors(instances)
    return to_tensors(instances, reader, vocab, torch.device("cpu"))


def test_case_fallback_in_a_stock_text_field():
    vocab = Vocabulary(
        tokens_to_add={"tokens": ["us", "US", "Oslo", "NASA"], "token_characters": "USa"}
    )
    indexers = {"words": WordIndexer(), "characters": CharacterIndexer(word_length=3)}
    texts = (["US", "Us", "oslo", "nasa", "<unk>", "@@PADDING@@"], ["a"])
    batch = Batch([Instance({"text": TextField(list(map(Token, t)), indexers)}) for t in texts])
    batch.index_instances(vocab)
    found = batch.as_tensor_dict()["text"]
    assert found["words"]["tokens"].tolist() == [[3, 2, 4, 5, 1, 1], [1, 0, 0, 0, 0, 0]]
    assert found["characters"]["token_characters"][:, 0].tolist() == [[2, 3, 0], [4, 0, 0]]


def test_stock_indexers_work_beside_ours():
    indexers = {"ours": {"type": "qa_words"}, "stock": {"type": "single_id"}}
    passage = tensors(indexers, ("a b", "a b c a"), ("b", "c"))["passage"]
    assert torch.equal(passage["ours"]["tokens"], passage["stock"]["tokens"])


def test_features(sources):
    indexers = {"f": {"type": "qa_features", "pipeline": str(sources.pipeline)}}
    others = [("x", passage) for passage in ("who", "who ran", "who ran Oslo", "y")]
    batch = tensors(indexers, ("who runs to Oslo", "Who ran 3 Oslo Oslo"), *others)
    tags, values = batch["passage"]["f"]["tags"][0, :6], batch["passage"]["f"]["values"][0, :6]
    assert (tags[:, 0] > 0).tolist() == [False, False, True, True, False, False]
    assert tags[:, 1].tolist() == [0, 0, 0, 0, 1, 1]
    assert values[:, :3].T.tolist() == [[0, 0, 0, 0, 1, 1], [0, 1, 0, 0, 1, 1], [0, 1, 1, 0, 1, 1]]
    # Of five passages, four hold "who" and three "ran". Rarer words are not stored.
    who, ran, twice = math.log(6 / 5, 6), math.log(6 / 4, 6), 1 + math.log(2)
    assert values[:, 3].tolist() == pytest.approx([0, who, ran, 1, twice, twice])
    assert batch["question"]["f"]["values"][0, :4, 2].tolist() == [1, 1, 0, 1]


def test_features_switch_off_and_need_no_pipeline_then():
    indexers = {"f": {"type": "qa_features", "features": ["lower_match"], "pipeline": "absent"}}
    values = tensors(indexers, ("bo", "Bo bo"))["passage"]["f"]["values"][0]
    assert values.sum(0).tolist() == [0, 2, 0, 0]
    with pytest.raises(InputError, match="unknown features"):
        FeatureIndexer(["poss"])


def test_a_missing_pipeline_gives_the_command():
    with pytest.raises(InputError, match="python -m spacy download xx_not_here"):
        FeatureIndexer(pipeline="xx_not_here")


def test_tags_are_cached_on_disk_by_content(sources, tmp_path, monkeypatch):
    monkeypatch.setenv("QA_CACHE", str(tmp_path))
    first, again, other = (WordTokenizer().split(s) for s in ("Oslo 1", "Oslo 1", "Oslo 2"))
    Tagger(sources.pipeline).tag([first], True)
    tagger, seen = Tagger(sources.pipeline), []
    compute = tagger._compute
    monkeypatch.setattr(tagger, "_compute", lambda texts: seen.extend(texts) or compute(texts))
    tagger.tag([again, other], True)
    assert seen == [other] and (first.tags == again.tags).all()


def test_wikitext_spelling():
    text = WordTokenizer().split("A well-known 1,000.5 - don\u2019t")
    pieces = [piece for word in wikitext_pieces(text.words, text.spaced) for piece in word]
    assert " ".join(pieces) == "A well @-@ known 1 @,@ 000 @.@ 5 - don 't"


def test_prediction_leaves_nothing_of_the_text_on_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("QA_CACHE", str(tmp_path / "cache"))
    reader = qa_plugins.load(FIXTURES / "format_1" / "fusion_xl.tar.gz")
    assert reader.answer("Who ran?", "Bo ran in Oslo.", no_answer_threshold=1).answer
    assert not list(tmp_path.iterdir())
