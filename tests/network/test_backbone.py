import shutil

import pytest
from safetensors.torch import load_file, save_file

from rerankner import InputError
from rerankner.network.modules.backbone import find_backbone, known_by_files, load_backbone


@pytest.fixture
def folder(backbones, tmp_path):
    return shutil.copytree(backbones["bert"], tmp_path / "copy")


def test_a_folders_revision_is_its_content_and_not_its_place(backbones, folder):
    original = find_backbone(str(backbones["bert"])).revision
    assert find_backbone(str(folder)).revision == original
    shutil.copy(backbones["roberta"] / "model.safetensors", folder)
    assert find_backbone(str(folder)).revision != original


def test_a_hubs_model_is_known_by_the_files_that_it_is_loaded_from(backbones, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))

    def checksum(commit, changed=None):
        folder = shutil.copytree(backbones["bert"], tmp_path / "models--some--bert" / "snapshots" / (commit * 40))
        if changed:
            with (folder / changed).open("a") as file:
                file.write(" ")
        return known_by_files(find_backbone("some/bert", commit * 40), pretrained=True).checksum

    assert (first := checksum("a")) == checksum("b", "README.md") == checksum("c", "modules.json")
    others = map(checksum, "def", ("model.safetensors", "tokenizer.json", "config.json"))
    assert len({first, *others}) == 4


@pytest.mark.parametrize("name", ["nobody/nothing", "not a name", "/no/such/folder"])
def test_an_unknown_backbone_is_named(name):
    with pytest.raises(InputError, match=f"Cannot find the backbone '{name}'"):
        find_backbone(name)


def test_a_missing_tokenizer_is_not_replaced_by_an_empty_one(folder):
    for file in folder.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(InputError, match="no tokenizer files"):
        load_backbone(find_backbone(str(folder)))


def test_missing_weights_are_not_replaced_by_random_ones(folder):
    weights = {name: w.clone() for name, w in load_file(folder / "model.safetensors").items() if "query" not in name}
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(InputError, match="lacks 2 weights"):
        load_backbone(find_backbone(str(folder)))
