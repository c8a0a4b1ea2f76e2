/* Opens a .tflite file, reads its metadata, and, if it is small, runs it, resizes it and
 * runs it again. */
#include "base/shape.h"
#include "cli/tensor.h"
#include "fuzz.h"

enum { MAX_ELEMENTS = 1 << 14, MAX_OPERATIONS = 1000 };

/* A model may ask for any amount of memory. It must then be refused. */
const char *__asan_default_options(void);  // NOLINT(bugprone-reserved-identifier)
const char *__asan_default_options(void) { // NOLINT(bugprone-reserved-identifier)
    return "allocator_may_return_null=1:max_allocation_size_mb=32:quarantine_size_mb=16:malloc_"
           "context_size=6";
}

static bool succeeds(int result) {
    REQUIRE(!result || (*nnport_last_error() && !strchr(nnport_last_error(), '\n')));
    return !result;
}

/* A valid model may take any time, and a loop takes all that it is allowed. */
static bool is_small(const nnport_runner *runner) {
    const nnport_graph *graph;
    if (nnport_model_get_graph(nnport_runner_model(runner), &graph) ||
        graph->operation_count > MAX_OPERATIONS)
        return false;
    for (uint32_t i = 0; i < graph->operation_count; i++)
        if (graph->operations[i].code == ANEURALNETWORKS_WHILE) return false;
    for (uint32_t i = 0; i < graph->operand_count; i++) {
        const nnport_shape *shape = &graph->operands[i].shape;
        if (shape_is_known(shape) && shape_count(shape) > MAX_ELEMENTS) return false;
    }
    return true;
}

static void read_metadata(const nnport_runner *runner, const tensor *t) {
    nnport_tensor_metadata metadata = {sizeof metadata};
    if (succeeds(nnport_runner_get_metadata(runner, t, &metadata)) && metadata.label_file)
        REQUIRE(strlen(metadata.label_file) < 1 << 20);
}

static void run(nnport_runner *runner) {
    const tensor *t;
    for (uint32_t i = 0; (t = nnport_runner_input(runner, i)); i++)
        if (tensor_count(t) <= MAX_ELEMENTS) tensor_randomise(t, i);
    /* A loop need not end. */
    nnport_signature_set_time_limit(nnport_runner_signature(runner), UINT64_C(15000000000));
    if (!succeeds(nnport_runner_run(runner))) return;
    for (uint32_t i = 0; (t = nnport_runner_output(runner, i)); i++) {
        REQUIRE(shape_is_known(&t->shape) && shape_count(&t->shape) == tensor_count(t));
        if (t->length) tensor_get(t, tensor_count(t) - 1);
    }
}

static void use(nnport_runner *runner) {
    const tensor *t;
    for (uint32_t i = 0; i < 4 && (t = nnport_runner_output(runner, i)); i++)
        read_metadata(runner, t);
    for (uint32_t i = 0; i < 4 && (t = nnport_runner_input(runner, i)); i++)
        read_metadata(runner, t);
    if (!is_small(runner)) return;
    run(runner);
    if (!(t = nnport_runner_input(runner, 0)) || !t->dynamic_dims) return;
    nnport_shape shape = t->shape;
    if (t->dynamic_dims & NNPORT_OPEN_RANK)
        shape = (nnport_shape){1, {2}};
    else
        shape.dim[__builtin_ctz(t->dynamic_dims)]++;
    if (succeeds(nnport_runner_resize(runner, 0, &shape)) && succeeds(nnport_runner_reset(runner)))
        run(runner);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    nnport_runner_options options = {sizeof options, .threads = 1};
    nnport_runner *runner, *other;
    if (!succeeds(nnport_runner_open_bytes(data, size, &options, &runner))) return 0;
    use(runner);
    options.signature = nnport_runner_signature_name(runner, 1);
    if (options.signature && succeeds(nnport_runner_open_bytes(data, size, &options, &other))) {
        use(other);
        nnport_runner_close(other);
    }
    nnport_runner_close(runner);
    return 0;
}

/* ---- Moving bytes would spoil every offset after them, so most changes are to one word that holds
 * something. ---- */

static uint32_t *word_in_use(uint32_t *words, size_t count, unsigned *seed) {
    size_t at = (size_t)rand_r(seed) % count;
    for (int tries = rand_r(seed) % 16; tries && !words[at]; tries--)
        at = (size_t)rand_r(seed) % count;
    return &words[at];
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    static const uint32_t edges[] = {0,        255,        65536,      1 << 30,   INT32_MAX,
                                     1U << 31, UINT32_MAX, 0x7f800000, 0x7fc00000};
    if (size < 8 || rand_r(&seed) % 32 == 0) return LLVMFuzzerMutate(data, size, max_size);
    for (int changes = 1 + rand_r(&seed) % 2; changes--;) {
        uint32_t *word = word_in_use((uint32_t *)data, size / 4, &seed),
                 dice = (uint32_t)rand_r(&seed) / 8;
        switch (rand_r(&seed) % 8) {
        case 0: *word = edges[dice % COUNT_OF(edges)]; break;
        case 1: *word = *word_in_use((uint32_t *)data, size / 4, &seed); break;
        case 2: *word = dice % 210; break; /* an operator's code */
        case 3: LLVMFuzzerMutate((uint8_t *)word, 4, 4); break;
        case 4: *word += dice % 2 ? 1 : UINT32_MAX; break;
        default: *word = dice % 12 - 2;
        }
    }
    return size;
}
