/* A program for TensorFlow Lite's C library, with nothing of nnport's in it. It runs a model on
 * zeros, and describes the first output. */
#include <stdio.h>
#include <string.h>

#include "tensorflow/lite/c/c_api.h"

static int run(TfLiteInterpreter *interpreter) {
    if (!interpreter || TfLiteInterpreterAllocateTensors(interpreter) != kTfLiteOk) return 1;
    for (int32_t i = 0; i < TfLiteInterpreterGetInputTensorCount(interpreter); i++) {
        TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, i);
        memset(TfLiteTensorData(input), 0, TfLiteTensorByteSize(input));
    }
    if (TfLiteInterpreterInvoke(interpreter) != kTfLiteOk) return 1;
    const TfLiteTensor *output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
    printf("%d dimensions, %zu bytes\n", TfLiteTensorNumDims(output), TfLiteTensorByteSize(output));
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s MODEL\n", argv[0]);
        return 2;
    }
    TfLiteModel *model = TfLiteModelCreateFromFile(argv[1]);
    if (!model) return 1;
    TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, NULL);
    const int status = run(interpreter);
    TfLiteInterpreterDelete(interpreter);
    TfLiteModelDelete(model);
    return status;
}
