/* classify MODEL PICTURE prints the best class. The model takes one uint8 picture and gives uint8
 * or float scores. */
#include <nnport/tflite.h>
#include <stb_image.h>
#include <stdio.h>

static float score(const nnport_runner_tensor *t, size_t i) {
    return t->dtype == NNPORT_DTYPE_UINT8 ? (float)((uint8_t *)t->data)[i] : ((float *)t->data)[i];
}

static const char *classify(nnport_runner *runner, const char *path) {
    const nnport_runner_tensor *in = nnport_runner_input(runner, 0),
                               *out = nnport_runner_output(runner, 0);
    if (!in || in->dtype != NNPORT_DTYPE_UINT8 || in->shape.rank != 4)
        return "the model takes no uint8 picture";
    if (!out || (out->dtype != NNPORT_DTYPE_UINT8 && out->dtype != NNPORT_DTYPE_FLOAT32))
        return "it gives no scores";
    const size_t rows = in->shape.dim[1], columns = in->shape.dim[2], depth = in->shape.dim[3];
    int width, height;
    uint8_t *pixels = stbi_load(path, &width, &height, NULL, (int)depth);
    if (!pixels) return "cannot read the picture";
    for (size_t i = 0; i < in->length; i++) { /* takes the nearest pixel */
        const size_t y = i / depth / columns % rows * height / rows,
                     x = i / depth % columns * width / columns;
        ((uint8_t *)in->data)[i] = pixels[(y * width + x) * depth + i % depth];
    }
    stbi_image_free(pixels);
    if (nnport_runner_run(runner)) return nnport_last_error();
    size_t best = 0;
    for (size_t i = 1; i < out->length / nnport_dtype_size(out->dtype); i++)
        if (score(out, i) > score(out, best)) best = i;
    printf("class %zu\n", best);
    return NULL;
}

int main(int argc, char **argv) {
    nnport_runner *runner = NULL;
    const char *error = "usage: classify MODEL PICTURE";
    if (argc == 3)
        error = nnport_runner_open(argv[1], NULL, &runner) ? nnport_last_error()
                                                           : classify(runner, argv[2]);
    if (error) fprintf(stderr, "%s\n", error);
    nnport_runner_close(runner);
    return error != NULL;
}
