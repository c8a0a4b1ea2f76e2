/* generate MODEL COUNT TOKEN... prints the COUNT likeliest tokens that follow those given. The
 * model is a .litertlm bundle or a .tflite file, as litert-torch exports a language model. */
#include <nnport/module.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef const nnport_signature_tensor tensor;

/* A signature, and where its inputs and outputs lie if not in its own memory. */
typedef struct {
    nnport_signature *signature;
    tensor *tokens, *positions, *mask;
    size_t length; /* in tokens */
    const void **inputs;
    void **outputs;
} step;

static tensor *find(tensor *(*at)(const nnport_signature *, uint32_t), const nnport_signature *s,
                    const char *name) {
    tensor *t;
    for (uint32_t i = 0; (t = at(s, i)) && strcmp(t->name, name) != 0;) i++;
    return t;
}

/* The cache is the inputs of `keeper` that are also outputs. Each step reads and
 * writes it there. */
static void *cache_named(const step *keeper, const char *name) {
    tensor *input = find(nnport_signature_input, keeper->signature, name);
    return input && find(nnport_signature_output, keeper->signature, name) ? input->data : NULL;
}

static const char *open_step(nnport_session *session, const char *name, const step *keeper,
                             step *s) {
    if (nnport_signature_create(session, name, &s->signature)) return nnport_last_error();
    s->tokens = find(nnport_signature_input, s->signature, "tokens");
    s->positions = find(nnport_signature_input, s->signature, "input_pos");
    s->mask = find(nnport_signature_input, s->signature, "mask");
    if (!s->tokens || !s->positions || !s->mask || s->mask->dtype != NNPORT_DTYPE_FLOAT32)
        return "expected the inputs tokens, input_pos and a mask of floats";
    s->length = s->positions->length / sizeof(int32_t);
    const uint32_t inputs = nnport_signature_input_count(s->signature);
    const uint32_t outputs = nnport_signature_output_count(s->signature);
    s->inputs = calloc(inputs, sizeof *s->inputs);
    s->outputs = calloc(outputs, sizeof *s->outputs);
    if (!s->inputs || !s->outputs) return "no memory";
    for (uint32_t i = 0; i < inputs; i++)
        s->inputs[i] = cache_named(keeper, nnport_signature_input(s->signature, i)->name);
    for (uint32_t i = 0; i < outputs; i++)
        s->outputs[i] = cache_named(keeper, nnport_signature_output(s->signature, i)->name);
    return NULL;
}

static void close_step(step *s) {
    nnport_signature_free(s->signature);
    free((void *)s->inputs);
    free((void *)s->outputs);
}

/* Takes the step's length of tokens, from `start` on. */
static const char *run(const step *s, const int32_t *tokens, size_t start) {
    const size_t places = s->mask->length / sizeof(float) / s->length;
    if (start + s->length > places) return "the context is full";
    for (size_t i = 0; i < s->length; i++) {
        ((int32_t *)s->tokens->data)[i] = tokens[start + i];
        ((int32_t *)s->positions->data)[i] = (int32_t)(start + i);
        for (size_t place = 0; place < places; place++)
            ((float *)s->mask->data)[i * places + place] = place <= start + i ? 0 : -1e30f;
    }
    return nnport_signature_run(s->signature, s->inputs, s->outputs) ? nnport_last_error() : NULL;
}

static int32_t likeliest(tensor *logits) {
    const float *scores = logits->data;
    size_t best = 0;
    for (size_t i = 1; i < logits->length / sizeof *scores; i++)
        if (scores[i] > scores[best]) best = i;
    return (int32_t)best;
}

/* Whole chunks of the prompt go through the prefill, and all other tokens one by one. */
static const char *generate(const step *prefill, const step *decode, int32_t *tokens, size_t given,
                            size_t total) {
    tensor *logits = find(nnport_signature_output, decode->signature, "logits");
    const char *error = logits ? NULL : "expected the output logits";
    for (size_t at = 0; at + 1 < total && !error;) {
        const step *s = prefill->signature && at + prefill->length < given ? prefill : decode;
        error = run(s, tokens, at);
        at += s->length;
        if (error || at < given) continue;
        tokens[at] = likeliest(logits);
        printf("%d%c", tokens[at], at + 1 < total ? ' ' : '\n');
    }
    return error;
}

static const char *open_and_generate(const char *path, int32_t *tokens, size_t given,
                                     size_t total) {
    nnport_module *module = NULL;
    nnport_session *session = NULL;
    step prefill = {0}, decode = {0};
    const char *error =
        nnport_module_open(path, NULL, &module) || nnport_session_create(module, &session)
            ? nnport_last_error()
            : open_step(session, "decode", &decode, &decode);
    for (uint32_t i = 0; !error && !prefill.signature && i < nnport_module_signature_count(module);
         i++) {
        const char *name = nnport_module_signature_name(module, i);
        if (!strncmp(name, "prefill", strlen("prefill")))
            error = open_step(session, name, &decode, &prefill);
    }
    if (!error) error = generate(&prefill, &decode, tokens, given, total);
    close_step(&prefill);
    close_step(&decode);
    nnport_session_free(session);
    nnport_module_free(module);
    return error;
}

/* Negative unless the text is a number. */
static int32_t number_in(const char *text) {
    char *end;
    const long number = strtol(text, &end, 10);
    return *text && !*end && number >= 0 && number <= INT32_MAX ? (int32_t)number : -1;
}

int main(int argc, char **argv) {
    enum { MODEL = 1, COUNT, FIRST_TOKEN };
    if (argc <= FIRST_TOKEN || number_in(argv[COUNT]) < 1) {
        fputs("usage: generate MODEL COUNT TOKEN...\n", stderr);
        return 2;
    }
    const size_t given = (size_t)argc - FIRST_TOKEN, total = given + (size_t)number_in(argv[COUNT]);
    int32_t *tokens = calloc(total, sizeof *tokens);
    const char *error = tokens ? NULL : "no memory";
    for (size_t i = 0; i < given && !error; i++) {
        tokens[i] = number_in(argv[FIRST_TOKEN + i]);
        if (tokens[i] < 0) error = "expected the numbers of tokens";
    }
    if (!error) error = open_and_generate(argv[MODEL], tokens, given, total);
    if (error) fprintf(stderr, "%s\n", error);
    free(tokens);
    return error != NULL;
}
