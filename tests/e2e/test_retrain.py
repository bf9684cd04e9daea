import json

import rerankner
from rerankner.corpus.formats.jsonl import to_line


def test_growing_data_is_retrained_once_judged_and_can_be_rolled_back(start, cli, write_job, easy, tmp_path):
    data = {"dev": None, "test": None, "dev_share": 0.25}
    job, workspace = write_job(tmp_path, data=data, calibrate={"trials": 1}, resources={"cpus": 1}), tmp_path / "ws"
    documents = [document for split in easy.values() for document in split]

    def retrain():
        result = rerankner.retrain(job, workspace=workspace, quiet=True)
        return result.decision, result.champion, len(list(workspace.glob("stages/train/*")))

    (tmp_path / "train.jsonl").write_bytes(b"".join(map(to_line, documents[:24])))
    both = [start("retrain", job, "--workspace", workspace, "--json") for _ in range(2)]
    results = [json.loads(process.communicate(timeout=900)[0]) for process in both]
    assert sorted((result["decision"], result["champion"]) for result in results) == [
        ("busy", None),
        ("promoted", "tiny/1"),
    ]
    assert [process.returncode for process in both] == [0, 0]
    assert retrain() == ("unchanged", "tiny/1", 1)

    (tmp_path / "train.jsonl").write_bytes(b"".join(map(to_line, documents)))
    assert retrain() == ("promoted", "tiny/2", 2)
    assert cli("models", "rollback", "tiny", "--workspace", workspace).exit_code == 0
    assert retrain() == ("unchanged", "tiny/1", 2)
