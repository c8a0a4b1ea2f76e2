"""ONNX Runtime's exceptions."""


class _Status(Exception):
    _code, _name = 1, "FAIL"

    @classmethod
    def because(cls, reason: object) -> Exception:
        return cls(f"[ONNXRuntimeError] : {cls._code} : {cls._name} : {reason}")


class Fail(_Status):
    pass


class InvalidArgument(_Status):
    _code, _name = 2, "INVALID_ARGUMENT"


class NoSuchFile(_Status):
    _code, _name = 3, "NO_SUCHFILE"


class InvalidProtobuf(_Status):
    _code, _name = 7, "INVALID_PROTOBUF"


class NotImplemented(_Status):
    _code, _name = 9, "NOT_IMPLEMENTED"


class InvalidGraph(_Status):
    _code, _name = 10, "INVALID_GRAPH"


# Programs name these too, to catch them. Nothing here raises them.
class NoModel(_Status):
    pass


class EngineError(_Status):
    pass


class RuntimeException(_Status):
    pass


class ModelLoaded(_Status):
    pass


class EPFail(_Status):
    pass


class NotFound(_Status):
    pass
