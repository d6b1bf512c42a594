import base64
import json
import os
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import openpyxl
import pytest
from click.testing import CliRunner

import causalkit as ck
from causalkit.adapters.cases import CaseBase
from causalkit.adapters.files import example_file
from causalkit.cli import main
from causalkit.workbench import files
from tests.serving import job, send

pytestmark = pytest.mark.xdist_group("workbench")


def status(*arguments, **headers):
    with send(*arguments, **headers) as response:
        return response.status


def upload(name, data):
    return {"name": name, "data": base64.b64encode(data).decode()}


def test_every_request_needs_the_token_and_a_name_of_this_machine(serve):
    url = serve()
    own = urlsplit(url)
    for path, body in ("", None), ("main.js", None), ("job/ping", "{}"):
        assert status(url + path, body) == 200
        assert status(url + path, body, Host=f"localhost:{own.port}") == 200
        assert status(url + path, body, Origin=f"http://{own.netloc}") == 200
        assert status(f"http://{own.netloc}/{path}", body) == 403
        assert status(f"{url[:-2]}/{path}", body) == 403
        assert status(url + path, body, Host=f"plant.example:{own.port}") == 403
        for origin in "http://plant.example", "null", f"http://127.0.0.1:{own.port + 1}":
            assert status(url + path, body, Origin=origin) == 403
    assert status(f"{url}../server.py") == 404
    assert status(f"{url}job/save") == 405
    assert urlsplit(serve()).path != own.path


def test_a_large_upload_is_refused_unread(serve):
    assert status(f"{serve()}job/convert", "", Content_Length=str(2 * files.MOST_UPLOAD)) == 413


def test_a_bad_request_gets_a_message(serve):
    url = serve()
    assert "no job" in job(url, "perform")["error"]
    assert "no format" in job(url, "export", format="/../x.rules")["error"]
    assert "did you mean 'FAL-1'" in job(url, "diagnosis", evidence=[["FAL1", "yes"]])["error"]
    with send(f"{url}job/about", "not JSON") as response:
        assert b"JSON object" in response.read()


def test_the_shading_is_the_posterior(serve, model):
    found = job(serve(), "diagnosis", evidence=[["TAH-2", "yes"], ["vibration", "6,5"]], othersOff=True)
    expected = ck.query(ck.load(model), {"TAH-2": True, "vibration": 6.5, "FAL-1": False})
    assert {name: look["abnormal"] for name, look in found["shading"]} == pytest.approx(
        {name: expected.abnormal(name) for name in expected}
    )


def test_the_next_step_is_for_the_problem_that_was_chosen(serve):
    case = {"evidence": [["FAL-1", "yes"], ["low flow", "no"], ["TAH-2", "yes"]]}  # FAL-1 is a false alarm
    assert "No repair can clear all" in job(serve(), "step", **case)["html"]
    assert "Repair fan failed" in job(serve(), "step", **case, problem="TAH-2")["html"]
    assert "Repair fan failed" in job(serve(), "diagnosis", **case, problem="TAH-2")["panels"]["next"]


def test_a_job_that_goes_on_blocks_no_other_and_ends_when_its_page_hangs_up(serve, workers, tmp_path):
    (journal := tmp_path / "alarms.csv").write_text("Time,Tag\n2024-03-14 09:30:12,FAL-1\n")
    url = serve(journal=journal)
    with send(f"{url}job/follow", "{}") as response:
        assert any(b'"incident"' in line for line in response)
        assert job(url, "diagnosis")["done"]
    with workers._changed:
        assert workers._changed.wait_for(lambda: len(workers._idle) == len(workers._all), 60)


def test_saving_keeps_line_ends_and_never_overwrites_a_change_on_disk(serve, model):
    model.write_bytes(b"Pr(a) = 0.1\r\n")
    url = serve()
    source = job(url, "source")["source"]
    assert source["text"] == "Pr(a) = 0.1\n"
    saved = job(url, "save", text="Pr(a) = 0.2\n", base=source["version"])["saved"]
    assert model.read_bytes() == b"Pr(a) = 0.2\r\n"
    stamp = model.stat()
    model.write_bytes(b"Pr(a) = 0.3\r\n")
    os.utime(model, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    refused = job(url, "save", text="Pr(a) = 0.4\n", base=saved)
    assert "-Pr(a) = 0.3\n+Pr(a) = 0.4" in refused["changes"]
    assert model.read_bytes() == b"Pr(a) = 0.3\r\n" and list(model.parent.iterdir()) == [model]


def test_saving_what_is_on_disk_is_no_conflict_and_keeps_a_byte_order_mark(serve, model):
    model.write_text("\ufeffPr(a) = 0.1\n")
    assert job(serve(), "save", text="Pr(a) = 0.1\n", base="older")["saved"] == files.version(model)
    assert model.read_text() == "\ufeffPr(a) = 0.1\n"


def test_a_file_that_is_read_only_on_disk_is_not_replaced(serve, model):
    model.chmod(0o444)
    assert "read-only" in job(serve(), "save", text="", base=files.version(model))["error"]
    assert "Mission" in model.read_text()


def test_text_that_the_encoding_lacks_is_refused_with_its_line(serve, model):
    url, before = serve(encoding="cp1252"), model.read_bytes()
    found = job(url, "save", text="Pr(a) = 0.1\nPr(泵) = 0.1", base=job(url, "source")["source"]["version"])
    assert found["error"] == "line 2: '泵' cannot be saved as cp1252" and model.read_bytes() == before


def test_another_format_is_saved_only_as_the_rule_file_that_was_named(serve, model, tmp_path):
    ck.save(plant := ck.example("wang"), sheet := tmp_path / "links.csv")
    before = sheet.read_bytes()
    source = job(serve(sheet), "source")["source"]
    assert "-o FILE.rules" in job(serve(sheet), "save", text="", base=source["version"])["error"]
    assert job(serve(sheet, output=tmp_path / "links.rules"), "save", **source, base=source["version"])[
        "saved"
    ]
    assert ck.load(tmp_path / "links.rules") == plant and sheet.read_bytes() == before


def test_nothing_is_written_when_read_only_or_to_an_example(serve, tmp_path):
    url = serve(read_only=True, cases=tmp_path / "cases.csv")
    assert status(f"{url}job/save", "{}") == status(f"{url}job/add_case", "{}") == 403
    assert "no rule file" in job(serve(example_file("wang")), "save", text="", base="")["error"]


def test_an_upload_stays_in_its_own_folder_and_errors_give_its_name(serve, model):
    found = job(serve(), "convert", upload=upload(str(model), b"IF a THEN b\r\n"))
    assert found["text"] == "IF a THEN b\n" and "Mission" in model.read_text()
    bad = upload("alarms.csv", b"Time,Tag\n2024-03-14 09:30,FAL-1\nsoon,TAH-2\n")
    assert job(serve(), "journal", upload=bad)["error"].lower().startswith("alarms.csv, line 3")


SOLVED = {"evidence": [["FAL-1", "yes"], ["TAH-2", "no"], ["vibration", "7.5"]], "fault": "pump wear"}


def test_a_solved_case_is_added_as_the_others_are_written(serve, tmp_path):
    before = (
        "\ufeffWork orders\r\nid;fal-1;vibration;note;fault\r\n7;Y;6,1;a;pump wear\r\n8;N;1,2;b;fan failed"
    )
    (cases := tmp_path / "cases.csv").write_bytes(before.encode())
    found = job(serve(cases=cases), "add_case", **SOLVED, details=[["note", "=1+1; x"]])
    assert cases.read_bytes().decode() == f'{before}\r\n9;Y;7,5;"\'=1+1; x";pump wear\r\n'
    assert (found["added"], found["leftOut"]) == (3, ["TAH-2"])


@pytest.mark.parametrize(
    ("rows", "added", "left_out"),
    [
        ("", "true,false,7.5", []),
        ("0,1,2,a\n", "1,0,7.5", []),
        ("No,ON,2,a\n", "Yes,OFF,7.5", []),
        ('no,no,"2,5",a\n', 'yes,no,"7,5"', []),
        ("ALM,no,high,a\n", ",no,", ["FAL-1", "vibration"]),
    ],
)
def test_a_solved_case_is_in_the_words_of_each_column(serve, tmp_path, rows, added, left_out):
    (cases := tmp_path / "cases.csv").write_text(before := f"FAL-1,TAH-2,vibration,fault\n{rows}")
    assert job(serve(cases=cases), "add_case", **SOLVED)["leftOut"] == left_out
    assert cases.read_text() == f"{before}{added},pump wear\n"


@pytest.mark.parametrize(
    ("rows", "added"), [("(min),\n" + "20,a\n30,a\n" * 3, "450"), ("20 min,a\n", "7.5 h")]
)
def test_a_reading_is_not_added_in_the_wrong_unit(serve, model, tmp_path, rows, added):
    model.write_text("Pr(a) = 0.1; IF a THEN downtime > 1 h")
    (cases := tmp_path / "cases.csv").write_text(f"downtime,fault\n{rows}")
    job(serve(cases=cases), "add_case", evidence=[["downtime", "7.5"]], fault="a")
    assert cases.read_text().endswith(f"\n{added},a\n")


def test_a_solved_case_leaves_the_rest_of_a_workbook_alone(serve, tmp_path):
    book = openpyxl.Workbook()
    for row in ["FAL-1", "vibration", "note", "fault"], ["no", 1.5, "a", "fan failed"]:
        book.active.append(row)
    for line in 3, 4:  # formatted in advance
        book.active.cell(line, 2).number_format = "0.00"
    book.create_sheet("notes")["A1"] = "kept"
    book.save(cases := tmp_path / "cases.xlsx")
    assert job(serve(cases=cases), "add_case", **SOLVED, details=[["note", "=1+1"]])["added"] == 2
    book = openpyxl.load_workbook(cases)
    assert [cell.value for cell in book.active[3]] == ["yes", 7.5, "=1+1", "pump wear"]
    assert book.active["B3"].number_format == "0.00"
    assert book.active["C3"].data_type == "s" and book["notes"]["A1"].value == "kept"


def test_a_new_table_has_room_for_later_observations(serve, tmp_path):
    url = serve(cases=tmp_path / "cases.csv")
    job(url, "add_case", evidence=[["FAL-1", "yes"]], fault="fan failed")
    assert job(url, "add_case", **SOLVED)["leftOut"] == []
    [match] = CaseBase(tmp_path / "cases.csv", weights="equal").retrieve({"vibration": 7.5}, k=1)
    assert (match.id, match.decision, match.similarity) == (2, "pump wear", 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.xlsx"], "absent.xlsx: No such file"),
        (["nowhere/new.rules"], "No such file"),
        (["wang", "-o", "plant.rules"], "exists already"),
        (["wang", "-o", "wang.xml"], ".rules file"),
        (["plant.rules", "--cases", "plant.rules"], "would overwrite"),
        (["plant.rules", "--decision", "cause"], "needs --cases"),
    ],
)
def test_the_command_refuses_what_the_browser_could_not_mend(model, monkeypatch, arguments, message):
    monkeypatch.chdir(model.parent)
    result = CliRunner().invoke(main, ["serve", "--no-browser", *arguments])
    assert result.exit_code and message in result.output


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_prints_its_address_and_stops_quietly():
    command = [sys.executable, "-m", "causalkit.cli", "serve", "wang", "--no-browser", "--port=0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            assert url.startswith("http://127.0.0.1:") and status(url) == 200
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
