/* An ensemble beside its twins: the same sub-models as plain models, each trained alone. */
#ifndef TESTS_NN_TWINS_H
#define TESTS_NN_TWINS_H

#include "nets.h"

enum { MOST_TWINS = 8, FEATURES = 5, CLASSES = 3 };

/* All start with the linear layer "trunk" on "x", and are told "labels" or "target". */
typedef enum design {
    REGRESSOR,  /* with a layer that is used twice */
    CLASSIFIER, /* whose last layer has no bias */
    WIDE,       /* on rows of several lines, with a layer beyond one group's share */
    DEEP,       /* with ReLUs, and layers that fill whole tiles or have one output */
    NORMED,     /* with batch norm, so it cannot stack */
} design;

typedef struct member {
    design kind;
    int64_t rows;
} member;

typedef struct twin {
    design kind;
    d0_node *output, *loss;
    d0_feed feeds[2];
    d0_model *model;
    d0_optimizer *optimizer;
} twin;

typedef struct twins {
    d0_runtime *runtime;
    int count;
    bool shares_trunk;
    d0_optimizer_options optimizer;
    d0_graph *graphs[MOST_TWINS];
    d0_submodel submodels[MOST_TWINS];
    twin of[MOST_TWINS];
    d0_ensemble *ensemble;
} twins;

/* Each has a graph of its own. The list ends with 0 rows. */
#define MEMBERS(...) ((const member[]){__VA_ARGS__, {REGRESSOR, 0}})
void describe_twins(twins *self, int devices, const member *members);

d0_status try_ensemble(twins *self, const char *shared, uint64_t seed);

/* Both of those, and then the twins, with the ensemble's first values. */
void make_twins(twins *self, int devices, const member *members, bool shares_trunk);
void free_twins(twins *self);

/* Gives the twin other data; the ensemble is not told. */
d0_batch draw_data(twins *self, int number, int64_t rows, uint64_t seed);

/* Both take a step, and agree on losses, outputs, gradients and tensors. */
void assert_step_agrees(twins *self);

/* The bytes of all sub-models' tensors, for the caller to free. */
char *read_everything(const twins *self, size_t *bytes);

d0_submodel_info info_of(const twins *self, int number);

#endif
