/* A graph's tensors: their names, and which layers share them. */
#ifndef D0N_TENSOR_H
#define D0N_TENSOR_H

#include "graph.h"

typedef struct tensor_list {
    tensor **items;
    int count;
} tensor_list;

/* Gives the node its tensors, new or shared. On failure the list is as it was. */
d0_status d0n_tensors_assign(d0_node *node, tensor_list *all, const layer_spec *spec);

void d0n_tensors_cut_back(tensor_list *all, int count);
void d0n_tensors_destroy(tensor_list *all);

bool d0n_tensor_is_named(const tensor *self, const char *name);

#endif
