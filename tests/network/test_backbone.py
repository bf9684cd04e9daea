import shutil

import pytest
from safetensors.torch import load_file, save_file

from rerankner import InputError
from rerankner.network.modules.backbone import find_backbone, load_backbone


@pytest.fixture
def folder(backbones, tmp_path):
    return shutil.copytree(backbones["bert"], tmp_path / "copy")


def test_a_folders_revision_is_its_content_and_not_its_place(backbones, folder):
    original = find_backbone(str(backbones["bert"])).revision
    assert find_backbone(str(folder)).revision == original
    shutil.copy(backbones["roberta"] / "model.safetensors", folder)
    assert find_backbone(str(folder)).revision != original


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
