/* The model that a subcommand works on, and the options that choose it. */
#ifndef NNPORT_CLI_MODEL_H
#define NNPORT_CLI_MODEL_H

#include "command.h"
#include "tensor.h"

enum { MAX_INPUT_OPTIONS = 256 };

typedef struct {
    const char *path;
    nnport_runner_options options;
    nnport_shape shapes[MAX_INPUT_OPTIONS];
    uint32_t shape_count, seed;
    bool seeded;       /* the seed is for the model's random operators too */
    double time_limit; /* in seconds; 0 for none */
    bool json;
    nnport_runner *runner;
} model;

/* MODEL and the options above, as a subcommand's argp children. The first child's input
 * is the model. */
extern const struct argp_child model_arguments[];
extern const struct argp model_parser; /* that child, for a subcommand that has others too */

/* Close it afterwards, after a failure too. That warns if a device failed and others took over. */
bool model_open(model *m);
void model_close(const model *m);
/* Whether a call of the library succeeded; if not, its reason is recorded under the
 * model's name. */
bool model_check(const model *m, int result);
/* Gives an input a shape, which may differ from its own in the dimensions that the model
 * leaves open. */
bool model_fit_input(const model *m, uint32_t input, const nnport_shape *shape);
/* Fill one input, or all, with values that depend on the seed alone. */
void model_randomise_input(const model *m, uint32_t input);
void model_randomise(const model *m);
/* Of an input or output. Damaged metadata gets a warning and counts as none, since flags can
 * stand in for it. */
nnport_tensor_metadata model_metadata(const model *m, const tensor *t);
uint32_t model_threads(const model *m);

/* The graph's operations in the order in which they were added, which profiles and placements count
 * in. A resize shows after the next run; there are none if the model has nothing to compute, or
 * awaits the sizes of its inputs. */
typedef struct {
    const nnport_graph *graph;
    nnport_operation *operations; /* the caller frees this */
} listing;

bool model_list(const model *m, listing *list);

#endif
