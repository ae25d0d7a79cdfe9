import os
import signal
import stat
import subprocess
import sys
import time

import envelopes
import numpy as np
import pytest

from rbsrisea import RBSRISEA, load, save
from rbsrisea.checkpoint import VERSION, CheckpointError, dumps, envelope, loads

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX permissions")


@pytest.fixture
def model():
    X = np.random.default_rng(0).random((250, 3))
    model = RBSRISEA(seed=1)
    model.learn_many(X, X[:, 0] > 0.8)
    return model


KILLER = """
import glob, os, random, signal, time
import numpy as np
from rbsrisea import RBSRISEA, checkpoint, save

X = np.random.default_rng(0).random((2000, 10))
model = RBSRISEA(seed=1)
model.learn_many(X, X[:, 0] > 0.8)
save(model, "model.ckpt")
checkpoint.dumps = lambda model, data=checkpoint.dumps(model): data  # so that kills hit the writing
checkpoint.loads, real_loads = lambda data, trusted: None, checkpoint.loads
pauses, modes = random.Random(0), []
for _ in range(100):
    ready, tell = os.pipe()
    if not (child := os.fork()):
        os.write(tell, b"!")
        while True:
            save(model, "model.ckpt")
    os.read(ready, 1)
    time.sleep(pauses.uniform(0, 0.01))
    os.kill(child, signal.SIGKILL)
    print(os.waitpid(child, 0)[1], real_loads(open("model.ckpt", "rb").read()).n_learned)
    modes.append([os.stat(name).st_mode & 0o777 for name in glob.glob(".*.draft")])
    os.close(ready), os.close(tell)
assert [0o600] in modes, "no kill came while a file was being written"
assert all(each in ([], [0o600]) for each in modes), "drafts pile up, or others can read them"
"""


@posix
def test_the_checkpoint_opens_after_each_of_100_kills(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", KILLER], cwd=tmp_path, text=True)
    assert output.splitlines() == [f"{signal.SIGKILL:d} 2000"] * 100


def test_old_drafts_are_cleared_away(model, tmp_path):
    old, young, other = (
        tmp_path / n for n in (".rbsrisea-a.draft", ".rbsrisea-b.draft", "c.draft")
    )
    for path in (old, young, other):
        path.touch()
    for path in (old, other):
        os.utime(path, (0, time.time() - 4_000))
    save(model, tmp_path / "model")
    assert set(tmp_path.iterdir()) == {young, other, tmp_path / "model"}


def test_a_failed_save_leaves_only_the_old_checkpoint(model, tmp_path, monkeypatch):
    def disk_full(handle):
        raise OSError(28, "No space left on device")

    save(model, tmp_path / "model")
    with pytest.raises(CheckpointError, match="can't save"):
        save([model, lambda: None], tmp_path / "model")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        save(RBSRISEA(), tmp_path / "model")
    assert os.listdir(tmp_path) == ["model"]
    assert load(tmp_path / "model").n_learned == 250


@posix
def test_only_the_owner_can_read_it_and_links_are_followed(model, tmp_path):
    (tmp_path / "model").touch(0o644)
    (tmp_path / "latest").symlink_to("model")
    save(model, tmp_path / "latest")
    assert (tmp_path / "latest").is_symlink()
    assert stat.S_IMODE((tmp_path / "model").stat().st_mode) == 0o600


def test_bad_places_are_named(model, tmp_path):
    with pytest.raises(ValueError, match="not a regular file"):
        save(model, tmp_path)
    with pytest.raises(FileNotFoundError, match="no folder"):
        save(model, tmp_path / "absent" / "model")


def test_any_truncation_is_reported(model):
    data = dumps(model)
    for size in [*range(60), len(data) // 2, len(data) - 1]:
        with pytest.raises(CheckpointError, match="truncated"):
            loads(data[:size])


def test_any_changed_byte_is_reported(model):
    data = dumps(model)
    for at in [*range(60), *range(60, len(data), 97), len(data) - 1]:
        altered = bytearray(data)
        altered[at] ^= 1
        with pytest.raises(CheckpointError, match=r"altered|truncated|newer|not an rbsrisea"):
            loads(altered)
    with pytest.raises(CheckpointError, match="altered"):
        loads(data + b"\n")


def test_newer_and_foreign_files_are_named(model, tmp_path, monkeypatch):
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    with pytest.raises(CheckpointError, match=r"rows\.csv: this is not an rbsrisea checkpoint"):
        load(tmp_path / "rows.csv")
    with monkeypatch.context() as patch:
        patch.setattr(envelope, "VERSION", VERSION + 1)
        save(model, tmp_path / "model")
    with pytest.raises(CheckpointError, match=f"version {VERSION + 1}.*upgrade"):
        load(tmp_path / "model")


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickle_runs_only_when_trusted(tmp_path):
    data = dumps([MakesFolder(tmp_path / "ran")])
    for distrust in (False, "no"):
        with pytest.raises(CheckpointError, match="trusted=True"):
            loads(data, trusted=distrust)
    assert not (tmp_path / "ran").exists()
    loads(data, trusted=True)
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "node",
    [
        ["object", "pathlib:Path"],
        ["record", "RBSRISEA"],
        ["builtins.print", "hello"],
        ["array", "|O", [1], "C", 0],
        ["array", "<f8", [10**12], "C", 0],
        ["builtins.tuple", [0]],
        ["pickled", 0],
    ],
)
def test_nodes_outside_the_format_are_refused(node):
    blocks = [bytes(8)] * (node[0] == "array")
    data = envelopes.seal({"root": [0], "nodes": [node], "pickled": []}, blocks, b"")
    with pytest.raises(CheckpointError, match="can't be restored"):
        loads(data)


def test_arrays_that_kernels_would_overrun_are_refused(model):
    model.global_pool[0].state.forest.nodes["column"][0] = 999
    with pytest.raises(CheckpointError, match=r"Forest\.nodes"):
        loads(dumps(model))


def test_a_model_that_would_not_load_never_replaces_a_good_file(model, tmp_path):
    save(model, tmp_path / "model")
    model.global_pool[0].state.forest.nodes["column"][0] = 999
    with pytest.raises(CheckpointError, match="left as it was"):
        save(model, tmp_path / "model")
    assert load(tmp_path / "model").n_learned == 250
