#include "command.h"
#include "files.h"
#include "interrupts.h"

#include <errno.h>
#include <nnport/nnport.h>
#include <signal.h>

static const struct command {
    const char *name;
    bool (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", command_run, "Run a model on pictures, sounds or arrays"},
    {"bench", command_bench, "Time a model"},
    {"profile", command_profile, "Time each layer of a model"},
    {"inspect", command_inspect, "Show a model's inputs, outputs and operations"},
    {"verify", command_verify, "Compare a device with the reference, operation by operation"},
    {"devices", command_devices, "List the devices"},
    {"conform", command_conform, "Test a driver"},
};

/* Hands the rest of the line to the subcommand that the first argument names. */
static error_t parse(int key, char *argument, struct argp_state *state) {
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr, ARGP_HELP_SHORT_USAGE | ARGP_HELP_LONG | ARGP_HELP_EXIT_ERR);
    if (key != ARGP_KEY_ARG) return ARGP_ERR_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(argument, commands[i].name)) continue;
        char name[32], **rest = state->argv + state->next - 1;
        snprintf(name, sizeof name, "nnport %s", commands[i].name);
        rest[0] = name;
        *(bool *)state->input = commands[i].run(state->argc - state->next + 1, rest);
        rest[0] = argument;
        state->next = state->argc;
        return 0;
    }
    argp_error(state, "no command is called '%s'", argument);
    return EINVAL;
}

static void print_version(FILE *to, struct argp_state *state) {
    (void)state;
    say(to, "nnport %s", nnport_version());
}

static void *json_allocate(size_t size) { return must(malloc(size)); }

int main(int argc, char **argv) {
    struct argp_option help[COUNT_OF(commands) + 2] = {
        {.doc = "Commands, each with its own --help:"}};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        help[i + 1] = (struct argp_option){commands[i].name, .flags = OPTION_DOC | OPTION_NO_USAGE,
                                           .doc = commands[i].summary};
    const struct argp parser = {
        help, parse, "COMMAND [ARGUMENT...]",
        "Runs .tflite and .onnx models through the Neural Networks API.\v"
        "Examples:\n"
        "  nnport run mobilenet.tflite -i parrot.jpg --labels labels.txt\n"
        "  nnport bench mobilenet.tflite --threads 2\n\n"
        "The exit status is 0 on success, 1 on a failure and 2 on wrong usage."};
    argp_err_exit_status = EXIT_USAGE;
    argp_program_version_hook = print_version;
    json_set_alloc_funcs(json_allocate, free);
    /* A file past the size limit becomes an error in writing, and is removed. */
    signal(SIGXFSZ, SIG_IGN);
    atexit(files_discard);

    bool ok = false;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &ok);
    if ((fflush(stdout) || ferror(stdout)) && ok)
        ok = fail("cannot write to standard output: %s", strerror(errno));
    if (!ok) say(stderr, "nnport: %s", failure());
    files_discard();
    interrupts_release();
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
