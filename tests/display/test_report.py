import re
from html.parser import HTMLParser

import pytest

import causalkit as ck
from causalkit.display import write_report

THREE = "Pr(A)=0.10, Pr(B)=0.11, Pr(C)=0.12\nIF A OR B OR C THEN S\nIF A THEN T (CF=0.9)"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text.append(data.strip())


def report(tmp_path, diagnosis, **options):
    write_report(diagnosis, tmp_path / "out.html", **options)
    return (tmp_path / "out.html").read_text(encoding="utf-8")


def test_the_page_holds_the_whole_diagnosis_and_loads_nothing(tmp_path):
    source = report(tmp_path, ck.diagnose(ck.parse_rules(THREE), {"S": True}))
    page = Page(source)
    assert "svg" in page.tags
    assert not {"script", "link", "img"} & page.tags
    assert not {"src", "href", "xlink:href"} & page.attributes
    assert {"0.3257", "0.2952", "0.2654", "C → S", "What to check next", "exact"} <= set(page.text)
    assert f"width: {100 * 0.12 / (1 - 0.9 * 0.89 * 0.88):.2f}%" in source


def test_names_notes_and_titles_stay_text(tmp_path):
    name = "<script>alert('泵')</script>"
    diagram = ck.Diagram()
    diagram.add_basic(name, 0.1)
    diagram.add_link(name, "<img src=x>", 0.9)
    source = lambda *_: ck.Contribution({name: 3.0}, "<script>lab</script>")  # noqa: E731
    page = Page(report(tmp_path, ck.diagnose(diagram, {"<img src=x>": True}, sources=[source]), title=name))
    assert not {"script", "img"} & page.tags
    assert {name, "<script>lab</script>", f"likelihood: {name} x3"} <= set(page.text)


def test_a_large_diagram_shows_the_part_in_play(tmp_path):
    diagram = ck.parse_rules("\n".join(f"IF f{n}(0.1) THEN s{n} (CF=0.9)" for n in range(30)))
    source = report(tmp_path, ck.diagnose(diagram, {"s7": True}))
    assert "The 2 of 60 events" in source
    assert source.count('class="node"') == 2
    assert "No picture" in report(tmp_path, ck.diagnose(diagram, {}))


def test_an_estimate_shows_its_method_and_intervals_everywhere(tmp_path):
    diagram = ck.parse_rules(THREE)
    diagnosis = ck.diagnose(diagram, {"S": True}, method="approx")
    views = [
        report(tmp_path, diagnosis),
        diagnosis._repr_mimebundle_()["text/html"],
        diagnosis.faults._repr_mimebundle_()["text/html"],
        ck.to_graphviz(diagram, diagnosis.faults).source,
    ]
    for view in views:
        assert "guaranteed bounds" in view
        assert re.search(r"\[0\.40\d*, 0\.40\d*\]", view)


def test_a_notebook_needs_no_dot_program(monkeypatch):
    monkeypatch.setenv("PATH", "")
    wang = ck.example("wang")
    for shown in (wang, ck.to_graphviz(wang)):
        assert "A9" in Page(shown._repr_mimebundle_()["image/svg+xml"]).text


def test_a_notebook_shows_an_unfinished_or_huge_diagram_as_text():
    looped, huge = ck.Diagram(), ck.Diagram()
    looped.add_link(ck.Not("a"), "a")
    for index in range(400):
        huge.add_link(f"e{index}", f"e{index + 1}")
    assert "has no meaning" in looped._repr_mimebundle_()["text/plain"]
    assert list(huge._repr_mimebundle_()) == ["text/plain"]


def test_only_a_diagnosis_makes_a_report(tmp_path):
    with pytest.raises(ck.CausalKitError, match="result of diagnose"):
        write_report(ck.example("wang"), tmp_path / "out.html")


def test_a_report_refuses_a_wrong_name_or_wrong_cases(tmp_path):
    diagnosis = ck.diagnose(ck.example("wang"), {"A6": True})
    with pytest.raises(ck.CausalKitError, match=r"must end in \.html"):
        write_report(diagnosis, tmp_path / "plant.rules")
    with pytest.raises(ck.CausalKitError, match="result of similar"):
        write_report(diagnosis, tmp_path / "out.html", cases="cases.csv")
    assert not list(tmp_path.iterdir())
