"""The networks in torch, and their pretrained backbones."""

import gc
import importlib

# Every worker starts with these imports, and would spend a fifth of that time searching them for garbage.
_was_collecting = gc.isenabled()
gc.disable()
try:
    importlib.import_module("transformers.modeling_utils")
finally:
    if _was_collecting:
        gc.enable()
