/* Shows that time and memory grow in step with the work, up to 100,000 operations and a batch of
 * 320.
 *
 * Each kind of model is built, compiled, run and freed at three sizes a factor of ten apart, in a
 * process of its own and on a small stack, and its answer is checked. Times are CPU time, so a busy
 * machine changes them little. The exit status is 1 if the last step in size raises any cost more
 * than MOST_GROWTH times. An argument picks one kind. */
#include <nnport/nnport.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/arith.h"

/* Quadratic cost would grow 100 times. Linear cost grows by more than 10 as it
 * leaves the caches. */
enum { MOST_GROWTH = 30, STACK_BYTES = 128 << 10, MOST_OPERATIONS = 100000, CHANNELS = 4 };
enum { BUILD, COMPILE, RUN, FREE, MEGABYTES, COSTS };
enum { BYTES = ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, FLOATS = ANEURALNETWORKS_TENSOR_FLOAT32 };

#define LIST(...) COUNT_OF(((const uint32_t[]){__VA_ARGS__})), ((const uint32_t[]){__VA_ARGS__})
#define TYPE(code, ...) (&(ANeuralNetworksOperandType){code, LIST(__VA_ARGS__)})

static void check(int result) {
    if (!result) return;
    fprintf(stderr, "scaling: %s\n", nnport_last_error());
    exit(2);
}

/* ---- Models. Every element of the input is 0, and every tensor that flows has the
 * input's type. ---- */

typedef struct {
    ANeuralNetworksModel *model;
    ANeuralNetworksOperandType type;
    uint32_t operand_count, output_count;
    uint32_t input, zero, one, ones; /* operands: two INT32, and a tensor of one element */
} draft;

static const float ONE = 1, IDENTITY[CHANNELS][CHANNELS] = {{1}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}},
                   ZEROS[CHANNELS];
static uint32_t held[MOST_OPERATIONS], outputs[MOST_OPERATIONS];

static uint32_t operand(draft *d, const ANeuralNetworksOperandType *type) {
    check(ANeuralNetworksModel_addOperand(d->model, type));
    return d->operand_count++;
}

static uint32_t constant(draft *d, const ANeuralNetworksOperandType *type, const void *value,
                         size_t length) {
    const uint32_t index = operand(d, type);
    check(ANeuralNetworksModel_setOperandValue(d->model, (int32_t)index, value, length));
    return index;
}

static uint32_t integer(draft *d, int32_t value) {
    return constant(d, &(ANeuralNetworksOperandType){ANEURALNETWORKS_INT32}, &value, sizeof value);
}

static uint32_t apply(draft *d, int32_t code, uint32_t count, const uint32_t *inputs) {
    const uint32_t y = operand(d, &d->type);
    check(ANeuralNetworksModel_addOperation(d->model, code, count, inputs, 1, &y));
    return y;
}

static uint32_t add(draft *d, uint32_t a, uint32_t b) {
    return apply(d, ANEURALNETWORKS_ADD, LIST(a, b, d->zero));
}

static draft start_model(ANeuralNetworksOperandType type) {
    draft d = {.type = type};
    check(ANeuralNetworksModel_create(&d.model));
    d.input = operand(&d, &type);
    d.zero = integer(&d, 0);
    d.one = integer(&d, 1);
    const ANeuralNetworksOperandType single = {type.type, LIST(1), type.scale};
    d.ones = type.type == BYTES ? constant(&d, &single, "\1", 1)
                                : constant(&d, &single, &ONE, sizeof ONE);
    return d;
}

static void finish_model(draft *d, uint32_t last_output) {
    outputs[d->output_count++] = last_output;
    check(ANeuralNetworksModel_identifyInputsAndOutputs(d->model, 1, &d->input, d->output_count,
                                                        outputs));
    check(ANeuralNetworksModel_finish(d->model));
}

/* Each of these adds about `size` operations, and returns a result whose elements are all 1. */

static uint32_t chain(draft *d, uint32_t size) {
    uint32_t x = add(d, d->input, d->ones);
    for (uint32_t i = 1; i < size / 2; i++)
        x = apply(d, ANEURALNETWORKS_SUB, LIST(add(d, x, d->ones), d->ones, d->zero));
    return x;
}

static uint32_t convolutions(draft *d, uint32_t size) {
    uint32_t x = add(d, d->input, d->ones);
    for (uint32_t i = 1; i < size; i++) {
        const uint32_t weights =
            constant(d, TYPE(FLOATS, CHANNELS, 1, 1, CHANNELS), IDENTITY, sizeof IDENTITY);
        const uint32_t bias = constant(d, TYPE(FLOATS, CHANNELS), ZEROS, sizeof ZEROS);
        x = apply(d, ANEURALNETWORKS_CONV_2D,
                  LIST(x, weights, bias, d->one, d->one, d->one, d->zero));
    }
    return x;
}

static uint32_t eight_convolutions(draft *d, uint32_t batch) {
    (void)batch;
    return convolutions(d, 9);
}

/* All read the input, and one operation reads them all. */
static uint32_t fan(draft *d, uint32_t size) {
    const uint32_t count = size - 2, all = operand(d, TYPE(FLOATS, 0, 0, 0, 0));
    for (uint32_t i = 0; i < count; i++) held[i] = add(d, d->input, d->ones);
    held[count] = d->zero;
    check(ANeuralNetworksModel_addOperation(d->model, ANEURALNETWORKS_CONCATENATION, count + 1,
                                            held, 1, &all));
    const uint32_t axes =
        constant(d, TYPE(ANEURALNETWORKS_TENSOR_INT32, 1), &(int32_t){0}, sizeof(int32_t));
    return apply(d, ANEURALNETWORKS_MEAN, LIST(all, axes, d->one));
}

/* The second half reads the results of the first, last to first. */
static uint32_t live_tensors(draft *d, uint32_t size) {
    uint32_t x = d->input;
    for (uint32_t i = 0; i < size / 2; i++) x = held[i] = add(d, x, d->ones);
    for (uint32_t i = size / 2; i--;) x = apply(d, ANEURALNETWORKS_MINIMUM, LIST(x, held[i]));
    return x;
}

static uint32_t many_outputs(draft *d, uint32_t size) {
    while (d->output_count + 1 < size) outputs[d->output_count++] = add(d, d->input, d->ones);
    return add(d, d->input, d->ones);
}

static uint32_t constants(draft *d, uint32_t size) {
    static const float zeros[2][2][CHANNELS];
    uint32_t x = add(d, constant(d, &d->type, zeros, sizeof zeros), d->ones);
    for (uint32_t i = 2; i < size; i++)
        x = apply(d, ANEURALNETWORKS_MUL, LIST(x, d->ones, d->zero));
    return add(d, d->input, x);
}

/* Each IF is a step of its own. */
static uint32_t branches(draft *d, uint32_t size) {
    draft branch = start_model(d->type);
    finish_model(&branch, apply(&branch, ANEURALNETWORKS_MAXIMUM, LIST(branch.input, branch.ones)));
    const uint32_t condition = constant(d, TYPE(ANEURALNETWORKS_TENSOR_BOOL8, 1), "\1", 1);
    const uint32_t model = operand(d, &(ANeuralNetworksOperandType){ANEURALNETWORKS_MODEL});
    check(ANeuralNetworksModel_setOperandValueFromModel(d->model, (int32_t)model, branch.model));
    ANeuralNetworksModel_free(branch.model);
    uint32_t x = d->input;
    for (uint32_t i = 0; i < size; i++)
        x = apply(d, ANEURALNETWORKS_IF, LIST(condition, model, model, x));
    return x;
}

/* The devices take turns, as only the reference has SIN. So do two memories, which makes each
 * constant a new pool. */
static uint32_t partitions(draft *d, uint32_t size) {
    ANeuralNetworksMemory *memories[2];
    const int fd = memfd_create("one", 0);
    if (write(fd, &ONE, sizeof ONE) < 0) perror("scaling");
    for (int i = 0; i < 2; i++)
        check(ANeuralNetworksMemory_createFromFd(sizeof ONE, PROT_READ, fd, 0, &memories[i]));
    close(fd);
    uint32_t x = d->input;
    for (uint32_t i = 0; i < size / 2; i++) {
        const uint32_t one = operand(d, TYPE(FLOATS, 1));
        check(ANeuralNetworksModel_setOperandValueFromMemory(d->model, (int32_t)one,
                                                             memories[i % 2], 0, sizeof ONE));
        x = apply(d, ANEURALNETWORKS_MAXIMUM, LIST(apply(d, ANEURALNETWORKS_SIN, LIST(x)), one));
    }
    for (int i = 0; i < 2; i++) ANeuralNetworksMemory_free(memories[i]);
    return x;
}

typedef struct {
    const char *name;
    uint32_t (*build)(draft *d, uint32_t size);
    int32_t type;
    bool by_batch;     /* the size is that of the batch, not the number of operations */
    bool both_devices; /* at once, not in turn */
} kind;

static const kind kinds[] = {
    {"chain", chain, FLOATS},
    {"quantised chain", chain, BYTES},
    {"convolutions", convolutions, FLOATS},
    {"fan", fan, FLOATS},
    {"live tensors", live_tensors, FLOATS},
    {"outputs", many_outputs, FLOATS},
    {"constants", constants, FLOATS},
    {"branches", branches, FLOATS},
    {"partitions", partitions, FLOATS, .both_devices = true},
    {"batch", eight_convolutions, FLOATS, .by_batch = true},
};

/* ---- Measuring. ---- */

typedef struct {
    const kind *kind;
    const char *device; /* NULL for any */
    uint32_t size;
    double cost[COSTS];
} trial;

/* Milliseconds of CPU time since the last call. */
static double lap(void) {
    static clock_t last;
    const clock_t before = last;
    return 1e3 * (double)((last = clock()) - before) / CLOCKS_PER_SEC;
}

static ANeuralNetworksCompilation *compile(ANeuralNetworksModel *model, const char *name) {
    ANeuralNetworksCompilation *compilation;
    ANeuralNetworksDevice *device;
    if (name) check(nnport_find_device(name, &device));
    check(name ? ANeuralNetworksCompilation_createForDevices(
                     model, (const ANeuralNetworksDevice *[]){device}, 1, &compilation)
               : ANeuralNetworksCompilation_create(model, &compilation));
    check(nnport_compilation_set_threads(compilation, 1));
    check(ANeuralNetworksCompilation_finish(compilation));
    return compilation;
}

static void run(ANeuralNetworksCompilation *compilation, const draft *d, size_t count) {
    const size_t length = count * (d->type.type == BYTES ? 1 : sizeof(float));
    uint8_t *input = calloc(d->output_count + 1, length), *results = input + length;
    ANeuralNetworksExecution *execution;
    check(ANeuralNetworksExecution_create(compilation, &execution));
    check(ANeuralNetworksExecution_setInput(execution, 0, NULL, input, length));
    for (uint32_t i = 0; i < d->output_count; i++)
        check(ANeuralNetworksExecution_setOutput(execution, (int32_t)i, NULL, results + i * length,
                                                 length));
    check(ANeuralNetworksExecution_compute(execution));
    ANeuralNetworksExecution_free(execution);
    for (size_t i = 0; i < d->output_count * count; i++) {
        const float result =
            d->type.type == BYTES ? (float)results[i] : ((const float *)results)[i];
        if (result > 0.9999f && result < 1.0001f) continue;
        fprintf(stderr, "scaling: element %zu is %g, not 1\n", i, result);
        exit(2);
    }
    free(input);
}

static void *measure(void *argument) {
    trial *t = argument;
    const uint32_t batch = t->kind->by_batch ? t->size : 1, side = t->kind->by_batch ? 64 : 2;
    const ANeuralNetworksOperandType type = {t->kind->type, LIST(batch, side, side, CHANNELS),
                                             t->kind->type == BYTES};
    lap();
    draft d = start_model(type);
    finish_model(&d, t->kind->build(&d, t->size));
    t->cost[BUILD] = lap();
    ANeuralNetworksCompilation *compilation = compile(d.model, t->device);
    t->cost[COMPILE] = lap();
    run(compilation, &d, (size_t)batch * side * side * CHANNELS);
    t->cost[RUN] = lap();
    ANeuralNetworksModel_free(d.model);
    ANeuralNetworksCompilation_free(compilation);
    t->cost[FREE] = lap();
    return NULL;
}

/* `t` is shared with the child. */
static void measure_apart(trial *t) {
    fflush(stdout);
    if (!fork()) {
        pthread_attr_t small_stack;
        pthread_t thread;
        pthread_attr_init(&small_stack);
        pthread_attr_setstacksize(&small_stack, STACK_BYTES);
        exit(pthread_create(&thread, &small_stack, measure, t) || pthread_join(thread, NULL));
    }
    int status;
    struct rusage usage;
    if (wait3(&status, 0, &usage) < 0 || status) {
        fprintf(stderr, "scaling: %s failed at size %u\n", t->kind->name, t->size);
        exit(2);
    }
    t->cost[MEGABYTES] = (double)usage.ru_maxrss / 1024;
}

/* Returns whether the growth is in step. A cost below 2 is mostly noise, and counts as 2. */
static bool show_growth(const kind *k, const char *device, trial *shared) {
    double growth = 0;
    for (uint32_t divisor = 100; divisor; divisor /= 10) {
        const trial smaller = *shared;
        *shared = (trial){k, device, (k->by_batch ? 320 : MOST_OPERATIONS) / divisor};
        measure_apart(shared);
        printf("%-17s%-17s%7u", k->name, device ? device : "both", shared->size);
        for (int i = 0; i < COSTS; i++) {
            printf("%9.1f", shared->cost[i]);
            if (divisor == 1) growth = MAX(growth, shared->cost[i] / MAX(smaller.cost[i], 2));
        }
        if (divisor == 1) printf("%8.1f%s", growth, growth > MOST_GROWTH ? "  out of step" : "");
        putchar('\n');
    }
    return growth <= MOST_GROWTH;
}

int main(int argc, char **argv) {
    trial *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        perror("scaling");
        return 2;
    }
    printf("CPU time in milliseconds, peak memory in MB, and the most that any of them grew in the "
           "last step\n");
    printf("%41s%9s%9s%9s%9s%9s%8s\n", "size", "build", "compile", "run", "free", "memory",
           "growth");
    bool in_step = true, found = false;
    for (const kind *k = kinds; k < kinds + COUNT_OF(kinds); k++) {
        if (argc > 1 && strcmp(argv[1], k->name)) continue;
        found = true;
        in_step &= show_growth(k, k->both_devices ? NULL : "nnport-cpu", shared);
        if (!k->both_devices) in_step &= show_growth(k, "nnapi-reference", shared);
    }
    if (!found) {
        fprintf(stderr, "scaling: there is no kind of model named \"%s\"\n", argv[1]);
        return 2;
    }
    return !in_step;
}
