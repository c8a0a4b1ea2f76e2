"""The names that ONNX Runtime's extension has."""

# ruff: noqa: F401, F403
from nnport.onnxruntime.errors import *
from nnport.onnxruntime.memory import *
from nnport.onnxruntime.options import *
from nnport.onnxruntime.session import InferenceSession, ModelMetadata, NodeArg
