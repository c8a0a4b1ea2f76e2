/* Arrays of ints that know their length. */
#include <stdlib.h>
#include <string.h>
#include <tensorflow/lite/c/common.h>

size_t TfLiteIntArrayGetSizeInBytes(int size) {
    return sizeof(TfLiteIntArray) + (size_t)size * sizeof(int);
}

TfLiteIntArray *TfLiteIntArrayCreate(int size) {
    TfLiteIntArray *array = size < 0 ? NULL : calloc(1, TfLiteIntArrayGetSizeInBytes(size));
    if (array) array->size = size;
    return array;
}

TfLiteIntArray *TfLiteIntArrayCopy(const TfLiteIntArray *array) {
    TfLiteIntArray *copy = array ? TfLiteIntArrayCreate(array->size) : NULL;
    return copy ? memcpy(copy, array, TfLiteIntArrayGetSizeInBytes(array->size)) : NULL;
}

void TfLiteIntArrayFree(TfLiteIntArray *array) { free(array); }

int TfLiteIntArrayEqualsArray(const TfLiteIntArray *a, int size, const int items[]) {
    if ((a ? a->size : 0) != size) return 0;
    return !size || !memcmp(a->data, items, (size_t)size * sizeof *items);
}

int TfLiteIntArrayEqual(const TfLiteIntArray *a, const TfLiteIntArray *b) {
    return a && b ? TfLiteIntArrayEqualsArray(a, b->size, b->data) : a == b;
}
