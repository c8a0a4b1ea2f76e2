/* A generated case of every operation and choice of types, built, compiled and computed with each
 * request failing. */
#include "conform/catalogue.h"
#include "faults/faults.h"

static struct {
    test_case c;
    const Device *device;
    bool open_outputs;
    void *answers[8]; /* of the run in which nothing failed */
} subject;

static int bind_and_compute(Execution *execution, void **outputs) {
    const test_case *c = &subject.c;
    for (uint32_t i = 0; i < c->models->in.count; i++) {
        const case_operand *o = case_input(c, i);
        TRY(ANeuralNetworksExecution_setInput(execution, (int32_t)i, NULL,
                                              o->length ? o->t.data : NULL, o->length));
    }
    for (uint32_t i = 0; i < c->models->out.count; i++)
        TRY(ANeuralNetworksExecution_setOutput(execution, (int32_t)i, NULL, outputs[i],
                                               tensor_bytes(&case_output(c, i)->t)));
    return ANeuralNetworksExecution_compute(execution);
}

static int run_case(void **outputs) {
    built_case built;
    Compilation *compilation = NULL;
    Execution *execution = NULL;
    int rc = nnport_case_build(&subject.c, subject.open_outputs, &built, &(nnport_status){0});
    if (!rc)
        rc = ANeuralNetworksCompilation_createForDevices(built.models[0], &subject.device, 1,
                                                         &compilation);
    if (!rc) rc = ANeuralNetworksCompilation_finish(compilation);
    if (!rc) rc = ANeuralNetworksExecution_create(compilation, &execution);
    if (!rc) rc = bind_and_compute(execution, outputs);
    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksCompilation_free(compilation);
    nnport_built_free(&built);
    return rc;
}

static void story(void) {
    const test_case *c = &subject.c;
    void *outputs[COUNT(subject.answers)] = {0};
    for (uint32_t i = 0; i < c->models->out.count; i++)
        outputs[i] = scratch(tensor_bytes(&case_output(c, i)->t));
    while (STARVED(run_case(outputs))) continue;
    for (uint32_t i = 0; i < c->models->out.count; i++)
        if (!case_output(c, i)->ignored &&
            c->models->operations->code != ANEURALNETWORKS_RANDOM_MULTINOMIAL)
            assert_memory_equal(outputs[i], subject.answers[i],
                                tensor_bytes(&case_output(c, i)->t));
}

/* Returns whether the device takes the case. */
static bool sweep_case(const char *device) {
    test_case *c = &subject.c;
    subject.device = device_named(device);
    assert_in_range(c->models->out.count, 1, COUNT(subject.answers));
    for (uint32_t i = 0; i < c->models->operand_count; i++)
        c->models->operands[i].in_memory = false;
    for (uint32_t i = 0; i < c->models->out.count; i++)
        subject.answers[i] = nnport_case_alloc(c, tensor_bytes(&case_output(c, i)->t), 1);
    const int rc = run_case(subject.answers);
    if (rc) BECAUSE("nnport-cpu declines");
    if (!rc) sweep(story);
    return !rc;
}

API_TEST(every_operation) {
    catalogue all;
    nnport_status st;
    unsigned swept[COUNT(built_in_devices)] = {0};
    assert_int_equal(nnport_set_threads(1), 0);
    const conform_options options = {.rounds = 1};
    assert_int_equal(nnport_catalogue_make(&options, &all, &st), 0);
    for (const entry *e = all.entries; e < all.entries + all.count; e++) {
        if (e->kind.invalid) continue;
        alarm(HANG_SECONDS);
        print_message("%s\n", e->name);
        assert_int_equal(nnport_catalogue_case(&all, e, &subject.c, &st), 0);
        subject.open_outputs = e->kind.row->flags & DATA_SHAPES ||
                               (!(e->kind.row->flags & CONTROL_FLOW) && swept[1] % 2);
        for (size_t i = 0; i < COUNT(swept); i++) swept[i] += sweep_case(built_in_devices[i]);
        nnport_case_free(&subject.c);
    }
    print_message("swept %u cases on %s and %u on %s\n", swept[0], built_in_devices[0], swept[1],
                  built_in_devices[1]);
    assert_true(swept[0] > 100 && swept[1] >= swept[0]);
    nnport_catalogue_free(&all);
}
