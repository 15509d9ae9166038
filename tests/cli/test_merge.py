import pytest

MONEY = "--threshold 0.2 --costs fp=5,fn_amount=1 --metric 'recall(fpr<=0.01)' --json"


def test_merged_parts_give_the_whole(cli, tmp_path):
    for name, sign in (("a", "<"), ("b", ">=")):
        part = f"--where 'ts{sign}2026-02-10' --save {name}.parquet"
        assert cli(f"eval $LOG --amount amount --time ts {part}").code == 0
    whole = cli(f"eval $LOG --amount amount --time ts {MONEY} --curve whole.csv").json
    merged = cli(
        f"merge a.parquet b.parquet {MONEY} --curve merged.csv --save ab.parquet "
        "--threads 1 --memory-limit 4GiB --spill-dir ."
    ).json
    for key in ("rows", "distinct_scores", "window"):
        assert merged[key] == whole[key]
    assert merged["metrics"] == pytest.approx(whole["metrics"], rel=1e-12)
    assert merged["points"][0] == pytest.approx(whole["points"][0], rel=1e-12)
    assert (tmp_path / "merged.csv").read_text() == (tmp_path / "whole.csv").read_text()
    assert cli("merge ab.parquet --require 'rows > 56657'").code == 1


def test_merge_refuses_logs_typos_and_its_own_input(cli):
    assert "fraud_log.parquet" in cli("merge $DATA/fraud_log.parquet").refusal
    assert "Did you mean 'gini'" in cli("merge absent.parquet --metric ginni").refusal
    cli("eval $LOG --save a.parquet")
    assert "also an input" in cli("merge a.parquet --save a.parquet").refusal
    assert "amount" in cli("merge a.parquet --metric 'amount_recall(top=1%)'").refusal


def test_saved_costs_serve_metric_names(cli):
    cli("eval $LOG --costs fp=1,fn=10 --save a.parquet")
    result = cli("merge a.parquet --metric 'cost(threshold=0.5)' --json").json
    point = result["points"][0]
    assert result["metrics"]["cost(threshold=0.5)"] == point["fp"] + 10 * point["fn"]
