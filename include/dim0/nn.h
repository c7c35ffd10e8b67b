/* libdim0-nn: float32 networks, trained on all devices. Shapes, names, defaults and initial values
 * are PyTorch's.
 *
 * Each of its objects is for one thread at a time, and is freed before its runtime is closed. */
#ifndef DIM0_NN_H
#define DIM0_NN_H

#include <dim0/nn/checkpoint.h>
#include <dim0/nn/dataset.h>
#include <dim0/nn/ensemble.h>
#include <dim0/nn/graph.h>
#include <dim0/nn/items.h>
#include <dim0/nn/model.h>
#include <dim0/nn/optimizer.h>
#include <dim0/nn/samples.h>

#endif
