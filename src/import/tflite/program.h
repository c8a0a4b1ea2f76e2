/* What a runner gets from one import: a model for given input shapes, and the meaning of its inputs and outputs. */
#ifndef NNPORT_TFLITE_PROGRAM_H
#define NNPORT_TFLITE_PROGRAM_H

#include <nnport/tflite.h>

#include "builder/net.h"

/* A tensor that the user sees. It is an input or output of the model too, unless it is empty. */
typedef struct {
    nnport_runner_tensor tensor;
    void *memory;       /* the runner's hold on the data */
    const void *source; /* what an input is bound to: its data, or the caller's */
    size_t capacity;
    nnport_shape imported; /* of an input: the shape that the program is for */
    char *label_file;      /* copied from the metadata, once that has been asked for */
    bool open;             /* an output whose shape depends on the data */
} port;

/* Inputs and outputs do not change from one import to the next, but for their shapes. */
typedef struct {
    uint32_t subgraph;
    uint32_t input_count, output_count, signature_count;
    port *ports; /* inputs, then outputs */
    char **signatures;
} interface;

/* After the ports, each piece of state is one more input and one more output of the model. */
typedef struct {
    size_t length;
    void *initial, *now, *next;
    bool follows_seed; /* see `variable` */
} state;

typedef struct {
    ANeuralNetworksModel *model; /* NULL if there is nothing to compute */
    nnport_shape *output_shapes;
    state *states;
    uint32_t state_count;
} program;

/* Both report failures under `name`, and leave their result safe to free. `signature` may be NULL. */
int nnport_interface_read(const mapped_file *file, const char *name, const char *signature, interface *face);
int nnport_program_import(const mapped_file *file, const char *name, const interface *face, program *result);
/* Adds to `result` what the metadata says about a port. */
int nnport_metadata_read(const mapped_file *file, const char *name, const interface *face, uint32_t port_index,
                         nnport_tensor_metadata *result);
void nnport_interface_free(interface *face);
void nnport_program_free(program *p);

/* Zeroed and aligned, with one holder; NULL if there is no memory. */
void *nnport_data_create(size_t length);

#endif
