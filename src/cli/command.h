/* The subcommands, and the options that they share. Each returns false once it has
 * recorded a failure. */
#ifndef NNPORT_CLI_COMMAND_H
#define NNPORT_CLI_COMMAND_H

#include "text.h"

#include <argp.h>
#include <stdint.h>

enum { EXIT_USAGE = 2 };

bool command_run(int argc, char **argv);
bool command_bench(int argc, char **argv);
bool command_profile(int argc, char **argv);
bool command_inspect(int argc, char **argv);
bool command_devices(int argc, char **argv);
bool command_verify(int argc, char **argv);
bool command_conform(int argc, char **argv);

/* An option's value. Anything outside the range is wrong usage, and ends the command. */
double number_option(const struct argp_state *state, const char *name, const char *text, double low,
                     double high);
uint32_t count_option(const struct argp_state *state, const char *name, const char *text,
                      uint32_t low, uint32_t high);
const char *path_option(const struct argp_state *state, const char *name, const char *text);

#endif
