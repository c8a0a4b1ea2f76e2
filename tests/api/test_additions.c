/* What nnport.h lets a client find out. */
#include "support/fixtures.h"

API_TEST(a_finished_model_shows_its_graph_in_running_order) {
    const nnport_graph *graph = NULL;
    GIVES(BAD_STATE, model_get_graph(new_model(), &graph));
    GIVES(NO_ERROR, model_get_graph(backwards_model(), &graph));
    assert_true(graph->operation_count == 2 && graph->input_count == 2 && graph->output_count == 1);
    assert_string_equal(nnport_operation_name(graph->operations[0].code), "ADD");
    assert_int_equal(graph->operations[0].source, 1);
    assert_string_equal(nnport_operand_type_name(graph->operands[graph->outputs[0]].type),
                        "TENSOR_FLOAT32");
    assert_string_equal(nnport_operation_name(-1), "unknown");
    assert_string_equal(nnport_operand_type_name(-1), "unknown");
}

API_TEST(placement_is_reported_in_the_order_added) {
    const Device *devices[] = {device_named("puppet"), device_named("nnapi-reference")};
    const char *device = "", *why = "";
    Compilation *compilation = NULL;
    OK(Compilation_createForDevices(backwards_model(), devices, 2, &compilation));
    GIVES(BAD_STATE, compilation_get_placement(KEEP(compilation), 0, &device, &why));
    OK(Compilation_finish(compilation));
    GIVES(NO_ERROR, compilation_get_placement(compilation, 0, &device, &why));
    assert_string_equal(device, "puppet");
    GIVES(NO_ERROR, compilation_get_placement(compilation, 1, &device, &why));
    assert_string_equal(device, "nnapi-reference");
    assert_non_null(strstr(why, "the puppet only subtracts"));
    GIVES(BAD_DATA, compilation_get_placement(compilation, 2, &device, &why));
}

static void note_sources(void *seen, const nnport_step_profile *step) {
    assert_true(*step->device && *step->kernel);
    for (uint32_t i = 0; i < step->source_count; i++) *(uint32_t *)seen |= 1u << step->sources[i];
}

API_TEST(a_profile_covers_every_operation_until_it_is_switched_off) {
    for (size_t i = 0; i < COUNT(built_in_devices); i++) {
        Job *job = reusable_job(compile(deep_model(4), built_in_devices[i]));
        uint32_t seen = 0;
        GIVES(NO_ERROR, execution_set_profiler(job->execution, note_sources, &seen));
        OK(Execution_compute(job->execution));
        ANSWERED(job, 0);
        assert_int_equal(seen, 0xf);
        seen = 0;
        GIVES(NO_ERROR, execution_set_profiler(job->execution, NULL, NULL));
        OK(Execution_compute(job->execution));
        assert_int_equal(seen, 0);
    }
}

API_TEST(a_profiler_is_not_changed_while_a_compute_runs) {
    Job *job = new_job(puppet_subtracter());
    puppet_pause();
    start(job);
    GIVES(BAD_STATE, execution_set_profiler(job->execution, NULL, NULL));
}

API_TEST(a_device_shows_what_its_driver_said) {
    const nnport_device_info *info = NULL;
    GIVES(NO_ERROR, device_get_info(device_named("puppet"), &info));
    assert_string_equal(info->description, "does as the test tells it");
}

API_TEST(null_is_refused) {
    const nnport_device_info *info;
    const nnport_graph *graph;
    const char *text;
    double rate;
    GIVES(UNEXPECTED_NULL, device_get_info(NULL, &info));
    GIVES(UNEXPECTED_NULL, device_get_info(device_named("puppet"), NULL));
    GIVES(UNEXPECTED_NULL, measure_peak(NULL, &rate));
    GIVES(UNEXPECTED_NULL, measure_peak(&rate, NULL));
    GIVES(UNEXPECTED_NULL, model_set_extended(NULL, true));
    GIVES(UNEXPECTED_NULL, model_set_rank_zero(NULL, 0));
    GIVES(UNEXPECTED_NULL, model_get_graph(NULL, &graph));
    GIVES(UNEXPECTED_NULL, model_get_graph(backwards_model(), NULL));
    GIVES(UNEXPECTED_NULL, compilation_set_threads(NULL, 1));
    GIVES(UNEXPECTED_NULL, compilation_get_placement(NULL, 0, &text, &text));
    GIVES(UNEXPECTED_NULL, execution_set_profiler(NULL, NULL, NULL));
}
