/* What the tests of checkpoints share: a small run with every kind of state, and files to edit. */
#ifndef TESTS_NN_TRAINEE_H
#define TESTS_NN_TRAINEE_H

#include "nets.h"

enum { IMAGES = 22, PIXELS = 2 * 3 * 4, TRAINEE_CLASSES = 3 };

typedef struct recipe {
    d0_optimizer_options optimizer;
    d0_dataset_options data; /* its seed and grain are the model's too */
    int64_t rows;
} recipe;

/* Shuffled batches of 6, so that an epoch has four, of which the last is short. */
recipe recipe_for(d0_method method);

/* conv (3, 2, 2, 2), norm, dropout, fc (3, 18), and head, whose (3, 3) weight is that of tied. */
typedef struct trainee {
    d0_model *model;
    d0_optimizer *optimizer;
    d0_dataset *dataset;
    float *images;
    int64_t labels[IMAGES];
} trainee;

/* Its first parameters depend on the seed, but not on how dim0 initialises them. */
trainee *new_trainee(d0_runtime *runtime, recipe how);
void free_trainee(trainee *self);

void train(trainee *self, int steps);

/* Leaves a fault that has not been told: the label 7. */
void train_on_a_bad_label(trainee *self);

d0_status save_trainee(trainee *self, const char *path);
d0_status load_trainee(trainee *self, const char *path);

/* A path in a scratch folder, which lasts until the end of the test. */
const char *scratch_path(const char *name);

/* The fixture of a case that uses those. */
void begin_scratch(void);
void end_scratch(void);

/* That of a file under tests/fixtures, which lasts until the next call. */
const char *fixture_path(const char *name, const char *suffix);

void assert_same_files(const char *path, const char *other);

/* `path` has each tensor of `expected`, up to rounding. */
void assert_close_files(const char *path, const char *expected);

/* A safetensors file in memory, which is written without dim0. */
typedef struct stored_tensor {
    char key[64];
    const char *dtype;
    d0_shape shape;
    size_t bytes;
    union {
        uint16_t halves[64];
        float floats[64];
        double doubles[64];
        int64_t integers[64];
    };
} stored_tensor;

typedef struct stored_file {
    stored_tensor tensors[64];
    int count;
} stored_file;

/* The caller frees it. */
stored_file *read_stored(const char *path);
void write_stored(const stored_file *file, const char *path);

stored_tensor *stored_at(stored_file *file, const char *key);
void remove_stored(stored_file *file, const char *key);

void add_checkpoint_refusal_tests(Suite *suite);

#endif
