"""The lower layers of a pretrained transformer, frozen, in 8 bits and on ONNX Runtime."""
