"""LiteRT's module `interpreter`, on nnport. docs/standins.md lists the differences."""

from nnport.litert.interpreter import Interpreter, InterpreterWithCustomOps, SignatureRunner
from nnport.litert.options import Delegate, OpResolverType, load_delegate

__all__ = ["Delegate", "Interpreter", "InterpreterWithCustomOps", "OpResolverType", "SignatureRunner", "load_delegate"]
