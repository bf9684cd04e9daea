"""The networks on ONNX Runtime, with their large matrix products in int8. Only `export` needs torch."""
