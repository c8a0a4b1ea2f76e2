/* The example driver's extension: what a vendor publishes for the clients of its device. */
#ifndef EXAMPLE_AUDIO_H
#define EXAMPLE_AUDIO_H

#define EXAMPLE_AUDIO "com.example.audio"

/* Takes a TENSOR_FLOAT32 x and a FLOAT32 limit. Gives x / (1 + |x| / limit), with the type
 * and shape of x. */
enum { EXAMPLE_SOFT_CLIP = 0 };

#endif
