from pathlib import Path

import pytest

from rbsrisea import streams


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl.gz"])
def test_the_file_holds_the_generators_rows(command, name):
    found = command("generate", "demo", "-o", name, "--rows", 1_400, "--seed", 3, "--json").json
    assert list(streams.read(name)) == list(streams.recipe("demo", 3, n_samples=1_400))
    assert found["stretches"][1] == {"start": 1_334, "concept": 1}


def test_without_arguments_it_lists_the_recipes(command):
    assert command("generate").out.split() == streams.recipes()


@pytest.mark.parametrize("arguments", [["demo"], ["dmeo", "-o", "a.csv"], ["demo", "-o", "a.doc"]])
def test_mistakes_leave_no_file(command, arguments):
    status, _, err = command("generate", *arguments)
    assert (status, err.count("\n"), list(Path().iterdir())) == (1, 1, [])
