from pathlib import Path


def test_the_demo_beats_the_forest_and_draws_it(command):
    ours, forest = command("demo", "--json").json["results"]
    assert ours["scores"]["gmean"] > forest["scores"]["gmean"] > 0.5
    assert ours["recognition"]["recognised"] > 0.5
    assert Path("rbsrisea-demo.png").read_bytes().startswith(b"\x89PNG")
