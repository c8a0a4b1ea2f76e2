/* Finds activations, norms, rotary embeddings and attention in the plain operations that converters
 * write.
 *
 * A net whose `rewrite` is this function shows it each result as that is made. If the result is the
 * last step of such a computation, its readers get that of one operation of nnport.ops instead. The
 * plain steps stay for as long as anything else reads them, and go when the net is finished. */
#ifndef NNPORT_REWRITE_REWRITE_H
#define NNPORT_REWRITE_REWRITE_H

#include "builder/net.h"

/* Returns y, or a value of the same meaning. */
value *nnport_rewrite(net *n, value *y);

#endif
