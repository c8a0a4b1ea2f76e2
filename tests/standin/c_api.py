"""TensorFlow Lite's C library through ctypes, declared as its clients declare it and not from our headers."""

import ctypes as c

import numpy as np

POINTER, INT, SIZE, TEXT, BOOL = c.c_void_p, c.c_int32, c.c_size_t, c.c_char_p, c.c_bool
INTS = c.POINTER(INT)
DTYPES = {1: "f4", 2: "i4", 3: "u1", 4: "i8", 6: "?", 7: "i2", 9: "i1", 10: "f2"}
Reporter = c.CFUNCTYPE(None, POINTER, TEXT, POINTER)


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": tuple(fields.items())})


Parameters = struct(scale=c.c_float, zero_point=INT)
Affine = struct(scales=INTS, zero_points=INTS, dimension=INT)
Allocation = struct(data=POINTER, bytes=SIZE)
XnnpackOptions = struct(threads=INT, flags=c.c_uint32, cache=POINTER, variables=BOOL, path=POINTER)
NnapiOptions = struct(
    preference=INT, accelerator=TEXT, cache=TEXT, token=TEXT, no_cpu=INT, fp16=INT, partitions=INT, library=POINTER
)
Tensor = struct(
    type=INT,
    data=POINTER,
    dims=INTS,
    params=Parameters,
    allocation_type=INT,
    bytes=SIZE,
    allocation=POINTER,
    name=TEXT,
    delegate=POINTER,
    buffer_handle=INT,
    data_is_stale=BOOL,
    is_variable=BOOL,
    quantization=struct(type=INT, params=c.POINTER(Affine)),
    sparsity=POINTER,
    dims_signature=INTS,
)

# The result's type, then the arguments'.
PROTOTYPES = {
    "Version": (TEXT,),
    "ExtensionApisVersion": (TEXT,),
    "SchemaVersion": (INT,),
    "TypeGetName": (TEXT, INT),
    "ModelCreate": (POINTER, POINTER, SIZE),
    "ModelCreateFromFile": (POINTER, TEXT),
    "ModelCreateWithErrorReporter": (POINTER, POINTER, SIZE, Reporter, POINTER),
    "ModelCreateFromFileWithErrorReporter": (POINTER, TEXT, Reporter, POINTER),
    "ModelDelete": (None, POINTER),
    "InterpreterOptionsCreate": (POINTER,),
    "InterpreterOptionsCopy": (POINTER, POINTER),
    "InterpreterOptionsDelete": (None, POINTER),
    "InterpreterOptionsSetNumThreads": (None, POINTER, INT),
    "InterpreterOptionsAddDelegate": (None, POINTER, POINTER),
    "InterpreterOptionsSetErrorReporter": (None, POINTER, Reporter, POINTER),
    "InterpreterOptionsSetUseNNAPI": (None, POINTER, BOOL),
    "InterpreterOptionsSetEnableDelegateFallback": (None, POINTER, BOOL),
    "InterpreterOptionsSetTelemetryProfiler": (None, POINTER, POINTER),
    "InterpreterOptionsEnableCancellation": (INT, POINTER, BOOL),
    "InterpreterOptionsAddBuiltinOp": (None, POINTER, INT, POINTER, INT, INT),
    "InterpreterOptionsAddCustomOp": (None, POINTER, TEXT, POINTER, INT, INT),
    "InterpreterOptionsSetOpResolver": (None, POINTER, POINTER, POINTER, POINTER),
    "InterpreterCreate": (POINTER, POINTER, POINTER),
    "InterpreterCreateWithSelectedOps": (POINTER, POINTER, POINTER),
    "InterpreterDelete": (None, POINTER),
    "InterpreterResizeInputTensor": (INT, POINTER, INT, INTS, INT),
    "InterpreterModifyGraphWithDelegate": (INT, POINTER, POINTER),
    "InterpreterEnsureTensorDataIsReadable": (INT, POINTER, INT),
    "InterpreterSetCustomAllocationForTensor": (INT, POINTER, INT, c.POINTER(Allocation), c.c_int64),
    **{
        f"Interpreter{name}": (INT, POINTER) for name in ("AllocateTensors", "Invoke", "ResetVariableTensors", "Cancel")
    },
    **{f"InterpreterGet{kind}TensorCount": (INT, POINTER) for kind in ("Input", "Output", "Variable")},
    **{f"InterpreterGet{kind}Tensor": (POINTER, POINTER, INT) for kind in ("Input", "Output", "Variable", "")},
    **{f"InterpreterGet{side}TensorIndex": (INT, POINTER, INT) for side in ("Input", "Output")},
    **{f"Interpreter{side}TensorIndices": (INTS, POINTER) for side in ("Input", "Output")},
    "InterpreterGetSignatureCount": (INT, POINTER),
    "InterpreterGetSignatureKey": (TEXT, POINTER, INT),
    "InterpreterGetSignatureRunner": (POINTER, POINTER, TEXT),
    "SignatureRunnerDelete": (None, POINTER),
    "SignatureRunnerResizeInputTensor": (INT, POINTER, TEXT, INTS, INT),
    **{f"SignatureRunner{name}": (INT, POINTER) for name in ("AllocateTensors", "Invoke", "Cancel")},
    **{f"SignatureRunnerGet{side}Count": (SIZE, POINTER) for side in ("Input", "Output")},
    **{f"SignatureRunnerGet{side}Name": (TEXT, POINTER, INT) for side in ("Input", "Output")},
    **{f"SignatureRunnerGet{side}Tensor": (POINTER, POINTER, TEXT) for side in ("Input", "Output")},
    "TensorType": (INT, POINTER),
    "TensorNumDims": (INT, POINTER),
    "TensorDim": (INT, POINTER, INT),
    "TensorByteSize": (SIZE, POINTER),
    "TensorData": (POINTER, POINTER),
    "TensorName": (TEXT, POINTER),
    "TensorQuantizationParams": (Parameters, POINTER),
    "TensorCopyFromBuffer": (INT, POINTER, POINTER, SIZE),
    "TensorCopyToBuffer": (INT, POINTER, POINTER, SIZE),
    "XNNPackDelegateOptionsDefault": (XnnpackOptions,),
    "XNNPackDelegateCreate": (POINTER, c.POINTER(XnnpackOptions)),
    "XNNPackDelegateDelete": (None, POINTER),
    "XNNPackDelegateWeightsCacheCreate": (POINTER,),
    "XNNPackDelegateWeightsCacheCreateWithSize": (POINTER, SIZE),
    "XNNPackDelegateWeightsCacheFinalizeSoft": (BOOL, POINTER),
    "XNNPackDelegateWeightsCacheFinalizeHard": (BOOL, POINTER),
    "XNNPackDelegateWeightsCacheDelete": (None, POINTER),
    "NnapiDelegateOptionsDefault": (NnapiOptions,),
    "NnapiDelegateCreate": (POINTER, c.POINTER(NnapiOptions)),
    "NnapiDelegateDelete": (None, POINTER),
    "IntArrayCreate": (INTS, INT),
    "IntArrayCopy": (INTS, INTS),
    "IntArrayEqual": (INT, INTS, INTS),
    "IntArrayEqualsArray": (INT, INTS, INT, INTS),
    "IntArrayGetSizeInBytes": (SIZE, INT),
    "IntArrayFree": (None, INTS),
}


def ints(*values):
    """An array and its length, as two arguments."""
    return (INT * len(values))(*values), len(values)


def items(array):
    """Of a TfLiteIntArray."""
    return array[1 : 1 + array[0]] if array else None


class Library:
    """Its attributes are the functions, without their prefix. `used` names those that were asked for."""

    def __init__(self, path):
        self.library, self.used, self.kept, self.messages = c.CDLL(str(path)), set(), [], []
        self.reporter = Reporter(self._note)

    def __getattr__(self, name):
        function = self.library[f"TfLite{name}"]
        function.restype, *function.argtypes = PROTOTYPES[name]
        self.used.add(name)
        return function

    def _note(self, user, pattern, arguments):
        text = c.create_string_buffer(2000)
        c.CDLL(None).vsnprintf(text, SIZE(len(text)), pattern, POINTER(arguments))
        self.messages.append((user, text.value.decode()))

    def reported(self):
        """What the reporter has been told since the last call."""
        messages, self.messages = self.messages, []
        return " ".join(text for _, text in messages)

    def model(self, data):
        self.kept.append(np.frombuffer(data, np.uint8).copy())
        return self.ModelCreate(self.kept[-1].ctypes.data, len(data))

    def options(self):
        options = self.InterpreterOptionsCreate()
        self.InterpreterOptionsSetErrorReporter(options, self.reporter, 7)
        return options

    def interpreter(self, data, options=None):
        """Deletes the model and the options at once, as clients may."""
        model, options = self.model(data), options or self.options()
        interpreter = self.InterpreterCreate(model, options)
        self.ModelDelete(model)
        self.InterpreterOptionsDelete(options)
        return interpreter

    def shape(self, tensor):
        return [self.TensorDim(tensor, i) for i in range(self.TensorNumDims(tensor))]

    def write(self, tensor, values):
        array = np.array(values, DTYPES[self.TensorType(tensor)])
        return self.TensorCopyFromBuffer(tensor, array.ctypes.data, array.nbytes)

    def read(self, tensor):
        array = np.zeros(self.shape(tensor), DTYPES[self.TensorType(tensor)])
        return None if self.TensorCopyToBuffer(tensor, array.ctypes.data, array.nbytes) else array.tolist()

    def run(self, interpreter, *inputs):
        """The outputs, or the status of a run that fails."""
        for i, values in enumerate(inputs):
            assert not self.write(self.InterpreterGetInputTensor(interpreter, i), values)
        positions = range(self.InterpreterGetOutputTensorCount(interpreter))
        status = self.InterpreterInvoke(interpreter)
        return status or [self.read(self.InterpreterGetOutputTensor(interpreter, i)) for i in positions]

    def describe(self, tensor):
        """What the functions say of a tensor, which its fields must say too, and what only the fields say."""
        fields, parameters = Tensor.from_address(tensor), self.TensorQuantizationParams(tensor)
        kind, name, size = self.TensorType(tensor), self.TensorName(tensor), self.TensorByteSize(tensor)
        assert (kind, name, size) == (fields.type, fields.name, fields.bytes)
        assert self.shape(tensor) == items(fields.dims) and bytes(parameters) == bytes(fields.params)
        found = {"type": kind, "name": name.decode(), "shape": self.shape(tensor), "bytes": size}
        found |= {"scale": parameters.scale, "zero point": parameters.zero_point, "open": items(fields.dims_signature)}
        found |= {name: getattr(fields, name) for name in ("allocation_type", "buffer_handle", "is_variable")}
        if fields.quantization.type:
            affine = fields.quantization.params.contents
            scales = np.int32(items(affine.scales)).view(np.float32).tolist()
            found["channels"] = [scales, items(affine.zero_points), affine.dimension]
        return found

    def survey(self, data):
        """Describes all of a file's tensors; then, once they are allocated, its inputs and outputs."""
        interpreter, declared = self.interpreter(data), []
        # The real library goes on with nameless scratch tensors.
        while (tensor := self.InterpreterGetTensor(interpreter, len(declared))) and self.TensorName(tensor) is not None:
            declared.append(self.describe(tensor))
        status = self.InterpreterAllocateTensors(interpreter)
        ends = [
            self.describe(getattr(self, f"InterpreterGet{side}Tensor")(interpreter, i))
            for side in ("Input", "Output")
            for i in range(getattr(self, f"InterpreterGet{side}TensorCount")(interpreter))
        ]
        self.InterpreterDelete(interpreter)
        return {"declared": declared, "status": status, "ends": ends}
