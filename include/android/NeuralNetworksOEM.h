/* Vendor codes from before there were extensions. Models may hold them, but no built-in device
 * computes them. */
#ifndef ANDROID_NEURAL_NETWORKS_OEM_H
#define ANDROID_NEURAL_NETWORKS_OEM_H

enum { ANEURALNETWORKS_OEM_SCALAR = 10000, ANEURALNETWORKS_TENSOR_OEM_BYTE = 10001 };
enum { ANEURALNETWORKS_OEM_OPERATION = 10000 };

#endif
