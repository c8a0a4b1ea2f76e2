/* The operands of the Fourier transform. */
#ifndef NNPORT_OPS_FAMILIES_FOURIER_H
#define NNPORT_OPS_FAMILIES_FOURIER_H

#include "ops/common/operands.h"

enum { FOURIER_OUT_REAL, FOURIER_OUT_IMAGINARY };

#endif
