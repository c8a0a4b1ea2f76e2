/* Sessions of one module on several threads, each changing its shapes, while the module's first
 * owner lets go of it. */
#include <nnport/module.h>
#include <pthread.h>
#include <string.h>

#include "support/check.h"

enum { THREADS = 4, RUNS = 40, MOST_BATCHES = 5, CLASSES = 10 };

typedef struct {
    nnport_signature *signature;
    uint32_t first_batches;
    float scores[CLASSES];
    int code;
    bool rows_agree;
} stream;

static int run_batches(stream *s, uint32_t batches) {
    const nnport_signature_tensor *in = nnport_signature_input(s->signature, 0);
    nnport_shape shape = in->shape;
    shape.dim[0] = batches;
    const int code = nnport_signature_resize(s->signature, 0, &shape);
    if (code) return code;
    memset(in->data, 0x3c, in->length);
    return nnport_signature_run(s->signature, NULL, NULL);
}

static void *run_stream(void *argument) {
    stream *s = argument;
    const nnport_signature_tensor *out = nnport_signature_output(s->signature, 0);
    for (uint32_t i = 0; i < RUNS && !s->code; i++) {
        const uint32_t batches = 1 + (s->first_batches + i) % MOST_BATCHES;
        s->code = run_batches(s, batches);
        const float *last = (const float *)out->data + (size_t)(batches - 1) * CLASSES;
        for (int k = 0; k < CLASSES && !s->code; k++)
            s->rows_agree &= __builtin_fabsf(last[k] - s->scores[k]) < 1e-4F;
    }
    nnport_signature_free(s->signature);
    return NULL;
}

TEST(sessions_run_side_by_side) {
    nnport_module *module;
    const nnport_module_options options = {sizeof options, .threads = 2};
    assert_int_equal(nnport_module_open(MODEL, &options, &module), 0);
    stream streams[THREADS];
    pthread_t threads[THREADS];
    for (stream *s = streams; s < streams + THREADS; s++) {
        nnport_session *session;
        *s = (stream){.first_batches = (uint32_t)(s - streams), .rows_agree = true};
        assert_int_equal(nnport_session_create(module, &session), 0);
        assert_int_equal(nnport_signature_create(session, NULL, &s->signature), 0);
        nnport_session_free(session);
        assert_int_equal(run_batches(s, 1), 0);
        assert_int_equal(nnport_signature_output(s->signature, 0)->length, sizeof s->scores);
        memcpy(s->scores, nnport_signature_output(s->signature, 0)->data, sizeof s->scores);
    }
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_stream, &streams[i]), 0);
    nnport_module_free(module);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(streams[i].code, 0);
        assert_true(streams[i].rows_agree);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sessions_run_side_by_side)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
