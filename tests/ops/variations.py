"""Two more ways to run the conformance vectors, on top of their own runner: `variations.py WAY RUN.py ARGUMENT...`."""

import base64
import ctypes as c
import importlib.util
import mmap
import sys
from copy import deepcopy

import nnapi
import numpy as np

UNSIGNED_ONLY = {"HASHTABLE_LOOKUP", "LSH_PROJECTION", "PAD_V2", "CAST", "QUANTIZED_16BIT_LSTM"}


def signed_twin(case):
    case = deepcopy(case)
    for operand in case["subgraphs"][0]["operands"]:
        if operand["type"] == nnapi.U8.code:
            operand.update(type=nnapi.S8.code, zero_point=operand.get("zero_point", 0) - 128)
            if "data" in operand:
                operand["data"] = base64.b64encode(np.frombuffer(base64.b64decode(operand["data"]), np.uint8) ^ 0x80)
    return case


def has_signed_twin(case):
    main, *others = case["subgraphs"]
    if others or len(main["operations"]) > 1 or main["operations"][0]["name"] in UNSIGNED_ONLY:
        return False
    return not case.get("expect_failure") and any(operand["type"] == nnapi.U8.code for operand in main["operands"])


def signed_coupling(runner):
    """Each unsigned operation must give the same real numbers on signed operands."""
    load_cases = runner.load_cases
    runner.load_cases = lambda folder: map(signed_twin, filter(has_signed_twin, load_cases(folder)))


def device_memory(runner):
    """Each input and output is memory made from a descriptor, and is filled or read by Memory_copy."""

    class Run(runner.CaseRun):
        def bind(self, compilation, execution, role, position, length):
            """The operand's memory, and a file's to copy through, with a view of that."""
            description = nnapi.create(self.stack, "MemoryDesc_create")
            nnapi.call(f"MemoryDesc_add{role}Role", description, compilation, position, c.c_float(1))
            nnapi.call("MemoryDesc_finish", description)
            memory = nnapi.create(self.stack, "Memory_createFromDesc", description)
            nnapi.call(f"Execution_set{role}FromMemory", execution, position, None, memory, c.c_size_t(), c.c_size_t())
            with open(runner.memfd_create(), "r+b") as file:
                file.truncate(length)
                arguments = c.c_size_t(length), mmap.PROT_READ | mmap.PROT_WRITE, file.fileno(), c.c_size_t()
                return memory, nnapi.create(self.stack, "Memory_createFromFd", *arguments), np.memmap(file, mode="r+")

        def _create_execution(self, compilation, outputs):
            execution = nnapi.create(self.stack, "Execution_create", compilation)
            for position, index in enumerate(self.main["inputs"]):
                if (data := runner.data_of(self.main["operands"][index])).size:
                    memory, staging, view = self.bind(compilation, execution, "Input", position, data.size)
                    view[:] = data
                    nnapi.call("Memory_copy", staging, memory)
                else:
                    nnapi.call("Execution_setInput", execution, position, None, None, c.c_size_t())
            self.results = [self.bind(compilation, execution, "Output", i, out.size) for i, out in enumerate(outputs)]
            return execution

        def _check(self, execution, position, output):
            memory, staging, view = self.results[position]
            nnapi.call("Memory_copy", memory, staging)
            output.data[: output.size] = view
            super()._check(execution, position, output)

        def run(self):
            try:
                super().run()
            except nnapi.Error as error:
                raise runner.Failure(error) from None

    def applies(case, _options):
        main = case["subgraphs"][0]
        return not case.get("expect_failure") and all("data" in main["operands"][i] for i in main["outputs"])

    runner.CaseRun, runner.applies = Run, applies


if __name__ == "__main__":
    _, way, *sys.argv = sys.argv
    specification = importlib.util.spec_from_file_location("runner", sys.argv[0])
    module = sys.modules["runner"] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    {"signed-coupling": signed_coupling, "device-memory": device_memory}[way](module)
    sys.exit(module.main())
