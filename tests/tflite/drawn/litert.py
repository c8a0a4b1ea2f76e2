"""LiteRT in a process of its own, which forks for each model: on edge values it may crash, hang or damage its heap."""

import os
import pickle
import resource
import signal
import subprocess
import sys

import numpy as np

MODES = "AUTO", "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "BUILTIN_REF"
SECONDS, BYTES = 10, 2 << 30


def invoke(interpreter, *inputs):
    for details, value in zip(interpreter.get_input_details(), inputs, strict=True):
        if tuple(details["shape"]) != value.shape:
            interpreter.resize_tensor_input(details["index"], value.shape)
            interpreter.allocate_tensors()
        if value.size:
            interpreter.set_tensor(details["index"], value)
    interpreter.invoke()
    outputs = interpreter.get_output_details()
    return [
        interpreter.get_tensor(y["index"]) if y["shape"].all() else np.empty(y["shape"], y["dtype"]) for y in outputs
    ]


def _in_child(function, *arguments):
    """What it returns, or None if it ends the process."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        signal.alarm(SECONDS)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
        with open(writing, "wb") as pipe:
            pickle.dump(function(*arguments), pipe)
        os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        data = pipe.read()
    return None if os.waitpid(child, 0)[1] else pickle.loads(data)


def _serve():
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    def run_in(mode, model, runs):
        try:
            interpreter = Interpreter(model_content=model, experimental_op_resolver_type=OpResolverType[mode])
            interpreter.allocate_tensors()
            return [y for inputs in runs for y in invoke(interpreter, *inputs)]
        except Exception as error:
            return str(error)

    def run(modes, *request):
        return [run_in(mode, *request) for mode in modes]

    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        results = _in_child(run, MODES, *request) or [(_in_child(run, [mode], *request) or [None])[0] for mode in MODES]
        pickle.dump(results, replies)
        replies.flush()


class LiteRT:
    def __enter__(self):
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(
            [sys.executable, __file__], env=environment | {"OPENBLAS_NUM_THREADS": "1"}, **pipes
        )
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def __call__(self, model, runs):
        """For each mode: the outputs of all the runs in one list, or the text of a refusal, or None after a crash."""
        pickle.dump((model, runs), self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)


if __name__ == "__main__":
    _serve()
