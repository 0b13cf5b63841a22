import base64
import json
import re
import shutil
from unittest import mock

import pytest
from matplotlib.text import Text
from playwright.sync_api import expect

import qa_plugins
from qa_plugins.analysis import charts
from tests.helpers import ROWS, SAMPLE, allennlp, write_rows

HOSTILE = "</script><img src=x onerror=alert(1)> $\\frac{ \x01 \U0001f600 \ud83d 北京"
FILLER = "Extraordinarily heavy rainfall continued throughout September. " * 25
ODD = [
    {
        "id": HOSTILE[:30],
        "question": f"Why {HOSTILE}?",
        "context": f"{HOSTILE} Bo won. {FILLER} A zeppelin landed. {FILLER} Al won too. {FILLER}",
        "answers": ["Bo won", "Al won"],
    },
    {"id": "arabic", "question": "من بنى الجسر؟", "context": "بنى سامي الجسر.", "answer": "غيره"},
    {
        "id": "long",
        "question": "Who won?",
        "context": f"{FILLER[:630]}Bo won. {FILLER[:630]}",
        "answer": "Bo",
    },
]
MODELS = ["bidaf", "qanet", "fusion", "builtin:compact"]


@pytest.fixture(scope="module")
def report(tmp_path_factory, trained, untrained):
    """A sweep that holds the trained BiDAF, two untrained readers, and the shipped sieve."""
    folder = tmp_path_factory.mktemp("report")
    shutil.copytree(trained, folder / "sweep" / "bidaf" / "seed-2")
    variants = [{"name": "bidaf", "runs": ["bidaf/seed-1", "bidaf/seed-2"]}]
    (folder / "sweep" / "sweep.json").write_text(json.dumps({"variants": variants}))
    (folder / "sweep" / "summary.csv").write_text(
        "variant,seeds,f1_mean,f1_sd\nbidaf,2,61.27,0.5\n"
    )

    def load(model, **options):
        return untrained(model) if model in MODELS[1:3] else qa_plugins.load(model, **options)

    data = write_rows(folder / "rows.jsonl", [*ODD, *ROWS])
    arguments = ["--data", data, "--output-file", folder / "report.html", "--question", "long"]
    with mock.patch("qa_plugins.analysis.studies.load", load):
        allennlp("qa-report", folder / "sweep", *MODELS[1:], *arguments)
    return folder / "report.html"


@pytest.fixture(scope="module")
def loaded(report, browser):
    """Its figures take seconds to load, so tests share one phone-sized page."""
    page, problems = browser.new_page(viewport={"width": 390, "height": 700}), []
    page.on("pageerror", lambda error: problems.append(error))
    page.goto(report.as_uri())
    yield page
    page.close()
    assert problems == []


@pytest.fixture
def opened(loaded):
    loaded.fill("#search", "")
    loaded.select_option("#model", "")
    return loaded


def panels(page, name):
    images = page.locator(f'figure[data-name="{name}"] img')
    sources = images.evaluate_all("all => all.map(each => each.src)")
    return [base64.b64decode(source.partition(",")[2]).decode() for source in sources]


def labels(svg):
    return re.findall(r"<text[^>]*>([^<]*)</text>", svg)


# Each image's text, as the browser lays it out: its size on the screen, and whether it is inside.
MEASURE = """images => images.flatMap(image => {
    const bytes = Uint8Array.from(atob(image.src.split(",")[1]), each => each.charCodeAt(0));
    const xml = new TextDecoder().decode(bytes);
    const parsed = new DOMParser().parseFromString(xml, "image/svg+xml");
    const svg = document.body.appendChild(parsed.documentElement);
    const box = svg.getBoundingClientRect(), scale = image.width / svg.viewBox.baseVal.width;
    const texts = [...svg.querySelectorAll("text")].map(text => {
        const own = text.getBoundingClientRect();
        const out = Math.max(box.left - own.left, own.right - box.right, box.top - own.top,
            own.bottom - box.bottom);
        return [text.textContent, parseFloat(getComputedStyle(text).fontSize) * scale, out <= 1];
    });
    svg.remove();
    return texts;
})"""


def assert_legible(page):
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    texts = page.locator("img").evaluate_all(MEASURE)
    assert len(texts) > 100
    assert [text for text, pixels, is_inside in texts if pixels < 10 or not is_inside] == []


def test_every_figure_is_legible_on_a_phone(opened):
    assert_legible(opened)


def test_scores_come_with_counts_intervals_and_a_verdict(opened, trained, report):
    allennlp(
        "evaluate",
        trained,
        report.with_name("rows.jsonl"),
        "--output-file",
        report.with_name("scores"),
    )
    scores = json.loads(report.with_name("scores").read_text())
    expect(opened.locator("#all tr > th:first-child")).to_have_text(["Model", *MODELS])
    expect(opened.locator("#all td").nth(1)).to_contain_text(f"{scores['f1']:.1f} ")
    count, exact = opened.locator("#answered td").all_inner_texts()[:2]
    assert count.split() == [str(scores["HasAns_answered"]), "of", str(scores["HasAns_total"])]
    assert re.fullmatch(rf"{scores['answered_exact']:.1f}\s[\d.]+ to [\d.]+", exact)
    expect(opened.locator("#differences li").first).to_contain_text(
        re.compile("qanet.*below.*bidaf.*probably real", re.S)
    )
    expect(opened.locator(".sweep td").last).to_have_text("61.3 ± 0.5")
    assert len(panels(opened, "learning curves")) == 4


def test_each_architectures_attention_has_named_axes_and_one_scale(opened):
    names = opened.locator("details figure").evaluate_all("all => all.map(f => f.dataset.name)")
    counts = []
    for number in range(1, len(MODELS) + 1):
        prefix = f"question 3 model {number} "
        first, *maps = [name for name in names if name.startswith(prefix)]
        assert {"Probability", "Passage", "(no answer)"} < set(labels(*panels(opened, first)))
        for name in maps:
            texts = list(map(labels, panels(opened, name)))
            assert len({tuple(each[-5:]) for each in texts}) == 1  # the colour bar's
            for each in texts:
                assert each[-1] == "Share of attention"
                assert sum(text.endswith((": attending", ": attended to")) for text in each) == 2
        counts.append((len(panels(opened, maps[0])), len(maps) - 1))
    assert counts == [(1, 0), (1, 3), (3, 1), (1, 1)]  # panels across the texts; figures of heads


def test_only_the_sieve_shows_dropped_tokens(opened):
    dropped = opened.locator("figure", has_text="dropped by token pruning")
    names = dropped.evaluate_all("all => all.map(each => each.dataset.name)")
    assert names == ["question 3 model 4 start and end", "question 3 model 4 similarity"]


def test_errors_are_searched_by_several_words_and_in_their_passages(opened):
    opened.select_option("#model", label="bidaf")
    opened.fill("#search", 'ONERROR "zeppelin  landed"')
    expect(opened.locator("article")).to_have_count(1)
    expect(opened.locator(".passage mark").last).to_have_text("zeppelin landed")
    expect(opened.locator(".question mark")).to_have_text("onerror")
    opened.fill("#search", "zeppelin (absent")
    expect(opened.locator("article")).to_have_count(0)


def test_an_error_marks_every_gold_and_gives_its_whole_passage(opened):
    opened.select_option("#model", label="bidaf")
    opened.fill("#search", "onerror")
    passage = opened.locator(".passage")
    assert "".join(passage.locator(".gold").all_text_contents()) == "Bo wonAl won"
    shown = passage.evaluate("each => each.textContent.toWellFormed()").split("…")
    assert len(shown) > 2 and {part.split()[0] for part in shown[1:-1]} <= {*FILLER.split(), "."}
    assert {part.split()[-1].strip(".") for part in shown[:-1]} <= set(re.findall(r"\w+", FILLER))
    opened.get_by_text("Show the whole passage").click()
    assert passage.evaluate("each => [...each.textContent].length") == len(ODD[0]["context"])


def test_arabic_errors_run_right_to_left(opened):
    opened.fill("#search", "arabic")
    for part in (".question", ".passage"):
        expect(opened.locator(part).first).to_have_css("direction", "rtl")
    expect(opened.locator("article").first).to_contain_text("(not in the passage)")


def test_the_last_error_is_one_press_away_and_back_restores_the_list(opened):
    total = int(opened.inner_text("#count").split()[0])
    assert total > 40
    opened.get_by_role("button", name="Last").first.click()
    expect(opened.locator("article")).to_have_count((total - 1) % 20 + 1)
    opened.select_option("#model", label="qanet")
    opened.fill("#search", "e")
    opened.get_by_role("button", name="Next").last.click()
    before = opened.inner_text("#list")
    opened.goto("data:text/html,elsewhere")
    opened.go_back()
    expect(opened.locator("#search")).to_have_value("e")
    expect(opened.locator("#model")).to_have_value("1")
    assert opened.inner_text("#list") == before


def test_a_report_on_text_without_spaces(tmp_path, archive, page, capsys):
    thai = "สะพานข้ามแม่น้ำเจ้าพระยาแห่งแรกสร้างโดยกรมรถไฟหลวงในปีนั้น"
    rows = [
        {"id": "th", "question": thai[:40], "context": thai * 3, "answer": "กรมรถไฟหลวง"},
        {
            "id": "zh",
            "question": "谁建造了第一座桥？",
            "context": "李明在北京建造了第一座桥。",
            "answer": "李明",
        },
    ]
    arguments = ["--data", write_rows(tmp_path / "rows", rows), "--figures", tmp_path / "figures"]
    arguments += ["--output-file", tmp_path / "r.html", "--question", "th", "--question", "zh"]
    with mock.patch.object(charts, "_font_with", lambda _: None):
        allennlp("qa-report", archive, *arguments)
    assert "No font on this machine" in capsys.readouterr().err
    saved = {path.name for path in (tmp_path / "figures").iterdir()}
    assert {"confusion.png", "scores-against-s.png", "question-2-model-1-similarity.png"} < saved
    page.goto((tmp_path / "r.html").as_uri())
    assert_legible(page)
    assert "李" in "".join(labels(*panels(page, "question 2 model 1 similarity")))
    expect(page.get_by_text("F1 finds words by spaces")).to_be_visible()


def test_a_bitmap_takes_a_font_that_has_the_script_or_numbers_the_token():
    bold, unknown = Text(text="\U0001d400"), Text(text="\U0010fffd", label="token 7")
    fonts = [charts.font_manager.findfont(name) for name in ("DejaVu Sans", "STIXGeneral")]
    with mock.patch.object(charts, "_font_files", lambda: fonts):
        assert [charts._choose_fonts(each) for each in (bold, unknown)] == [False, True]
    assert (bold.get_fontfamily()[-1], unknown.get_text()) == ("STIXGeneral", "token 7")


def test_unlabelled_data_needs_no_model_and_has_no_answer_figures(tmp_path):
    data = SAMPLE.with_name("questions.jsonl")
    arguments = [
        "--output-file",
        tmp_path / "r.html",
        "--figures",
        tmp_path,
        "--figure-format",
        "svg",
    ]
    allennlp("qa-report", "--data", data, *arguments)
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "They are unlabelled" in text and "nanswerable" not in text
    names = [each for each in labels((tmp_path / "lengths.svg").read_text()) if " in " in each]
    assert names == ["Tokens in the passage", "Tokens in the question", "Characters in a token"]
    with pytest.raises(SystemExit, match="no question with the id nope"):
        allennlp("qa-report", "model", "--data", SAMPLE, "--question", "nope")


def test_a_figure_does_not_overwrite_the_data(tmp_path):
    data = write_rows(tmp_path / "lengths.png", ROWS[:1])
    with pytest.raises(SystemExit, match="also an input"):
        allennlp(
            "qa-report", "--data", data, "--output-file", tmp_path / "r", "--figures", tmp_path
        )
    assert json.loads(data.read_text()) == ROWS[0]
