"""The report in a real Firefox, driven over Marionette on loopback."""

import json
import shutil
import socket
import subprocess
import time
from base64 import b64decode
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path

import pytest
from pypdf import PdfReader

import scoresweep as ss

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
LOG = Path(__file__).resolve().parents[2] / "data" / "fraud_log.parquet"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(FIREFOX is None, reason="there is no firefox on PATH"),
]


@pytest.fixture
def send(tmp_path):
    """Return a function that sends one command. A message is its length, a colon, and JSON."""
    (tmp_path / "user.js").write_text('user_pref("marionette.port", 0);')
    command = [FIREFOX, "--headless", "--marionette", "--offline", "--profile", tmp_path]
    with ExitStack() as stack:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = stack.enter_context(subprocess.Popen(command, **quiet))
        stack.callback(process.terminate)
        while not ((port := tmp_path / "MarionetteActivePort").exists() and port.read_text()):
            assert process.poll() is None, "Firefox did not start"
            time.sleep(0.1)
        link = stack.enter_context(socket.create_connection(("127.0.0.1", port.read_text()), 120))
        replies = stack.enter_context(link.makefile("rb"))

        def receive():
            return json.loads(replies.read(int(b"".join(iter(lambda: replies.read(1), b":")))))

        def send(name, **parameters):
            text = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
            link.sendall(b"%d:%b" % (len(text), text))
            *_, error, result = receive()
            assert error is None
            return result.get("value")

        receive()
        send("NewSession")
        yield send


USE = """
const done = arguments[0];
const all = (selector) => [...document.querySelectorAll(selector)];
const timer = setInterval(() => {
  if (!document.body.dataset.drawn) return;
  clearInterval(timer);
  const [box] = all(".control input[type=text]");
  box.value = "0.2";
  box.dispatchEvent(new Event("change"));
  all("#groups th button").find((button) => button.textContent === "rows").click();
  done({
    charts: [all(".chart").length, all(".chart canvas").length],
    caught: all(".slider td")[1].textContent,
    rows: all("#groups tbody td:nth-child(2)").map((cell) => cell.textContent),
    figures: all("#groups td:last-child").map((cell) => cell.textContent),
    overflow: document.documentElement.scrollWidth > document.documentElement.clientWidth,
  });
}, 100);
"""


def test_charts_the_typed_threshold_sorting_and_printing(send, tmp_path):
    groups = ss.evaluate_by(LOG, "country", score="p_fraud", label="is_fraud")
    metrics = [f"recall(fpr<=0.0{n})" for n in range(1, 5)]
    groups.report(path := tmp_path / "report.html", [0.5, 0.2], metrics)
    send("Navigate", url=path.as_uri())
    shown = send("ExecuteAsyncScript", script=USE)
    assert (shown["charts"], shown["overflow"]) == ([9, 9], False)
    assert shown["caught"] == f"{groups.overall.at(0.2).tp} caught (tp)"
    assert shown["rows"] == [
        f"{rows:,}" for rows in sorted(group.rows for group in groups.values())
    ]
    pdf = send("Print", page={"width": 21.0, "height": 29.7}, shrinkToFit=False)
    text = " ".join(page.extract_text() for page in PdfReader(BytesIO(b64decode(pdf))).pages)
    assert all(figure in text for figure in shown["figures"])
