/* Reads a .npy file into a tensor of each type, and checks that what is then written reads
 * back the same. */
#include "cli/npy.h"

#include "fuzz.h"

static void write_and_read_back(const tensor *t) {
    char *text;
    size_t length;
    FILE *stream = must(open_memstream(&text, &length));
    npy_write(stream, t);
    fclose(stream);
    npy_array array;
    REQUIRE(npy_parse((bytes){(uint8_t *)text, length}, &array) && npy_check_type(&array, t));
    REQUIRE(!memcmp(&array.shape, &t->shape, sizeof t->shape));
    REQUIRE(array.data + t->length == (uint8_t *)text + length &&
            !memcmp(array.data, t->data, t->length));
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    npy_array array;
    if (!npy_parse((bytes){(uint8_t *)data, size}, &array)) return 0;
    size_t count = 1;
    for (uint32_t i = 0; i < array.shape.rank; i++) count *= array.shape.dim[i];
    REQUIRE(count <= size);
    for (int dtype = 0; dtype <= NNPORT_DTYPE_BOOL; dtype++) {
        tensor t = {.name = "x",
                    .dtype = dtype,
                    .shape = array.shape,
                    .length = count * nnport_dtype_size(dtype)};
        if (dtype == NNPORT_DTYPE_INT8 && size % 2) t.scale = 0.5f;
        t.data = zeroed(t.length, 1);
        if (npy_check_type(&array, &t) && npy_copy(&array, &t)) write_and_read_back(&t);
        free(t.data);
    }
    return 0;
}
