"""Answers the imports of LiteRT and ONNX Runtime with nnport, for programs that were written for those.

Call `install()` before their first import, or run an unchanged program as `python -m nnport.standin SCRIPT`.
"""

from nnport.standin.finder import install

__all__ = ["install"]
