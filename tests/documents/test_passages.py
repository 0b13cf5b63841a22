from hypothesis import given
from hypothesis import strategies as st

from qa_plugins.documents.blocks import Block
from qa_plugins.documents.passages import LENGTH, passages


def texts(*blocks):
    return [passage.text for passage in passages(blocks)]


def test_a_passage_opens_with_its_headings():
    assert texts(
        *(Block("Lease", level=1), Block("Notice", level=2), Block("A month."), Block("Or two.")),
        *(Block("Rent", level=2), Block("Fees", level=2), Block("None."), Block("End", level=2)),
    ) == ["Lease\n\nNotice\n\nA month.\n\nOr two.", "Lease\n\nRent\nFees\n\nNone.", "Lease\n\nEnd"]


def test_a_list_stays_with_the_line_before_it():
    first, second = texts(Block("word " * 190), Block("Bring these:"), Block("- a tent " * 9))
    assert "Bring" not in first and second.startswith("Bring these:\n\n- a tent")


def test_each_row_of_a_table_is_a_passage_with_its_caption():
    rows = [Block(f"City: {city}; Staff: 2", row=True) for city in ("Oslo", "Rome")]
    assert texts(Block("We grew."), Block("Table 1: Sites"), *rows, Block("That is all.")) == [
        "We grew.",
        *(f"Table 1: Sites\n\n{row.text}" for row in rows),
        "That is all.",
    ]


def test_every_sentence_of_a_long_paragraph_is_whole_somewhere():
    sentences = [f"Fact {number} is {'very ' * (number % 40)}true." for number in range(300)]
    found = texts(Block(" ".join(sentences)))
    assert all(any(sentence in text for text in found) for sentence in sentences)
    assert all(text.startswith("Fact") and text.endswith("true.") for text in found)


def test_link_targets_are_apart_from_the_prose():
    blocks = [Block("Guide", level=1), Block("See the form."), Block("form (https://a)", link=True)]
    assert [(each.text, each.links) for each in passages(blocks)] == [
        ("Guide\n\nSee the form.", False),
        ("Guide\n\nform (https://a)", True),
    ]


SHAPE = st.tuples(
    st.sampled_from([1, 3, 20, 150, 400]), st.none() | st.integers(0, 3), st.booleans()
)


@given(st.lists(SHAPE, max_size=7))
def test_no_word_is_lost_and_each_keeps_its_page(shapes):
    blocks = [
        Block(
            " ".join(f"p{page}w{n}x" for n in range(size)),
            page,
            level if size <= 20 else None,
            row=row and level is None,
        )
        for page, (size, level, row) in enumerate(shapes, start=1)
    ]
    seen = set()
    for passage in passages(blocks):
        assert len(passage.text) < 2.2 * LENGTH
        for word in passage.text.split():
            assert word.startswith(f"p{passage.page_at(passage.text.index(word))}w")
            seen.add(word)
    assert seen == {word for block in blocks for word in block.text.split()}
