/* What the manual's fragments of C take for granted. ON_NAME is defined for the page NAME.md. */
#include <dim0/blas.h>
#include <dim0/extend.h>
#include <dim0/io.h>
#include <dim0/nn.h>

extern d0_runtime *runtime;
extern d0_kernel *kernel;
extern d0_event *event;
extern d0_status status;
extern d0_writer *writer;
extern d0_graph *graph;
extern d0_model *model;
extern d0_optimizer *optimizer;
extern size_t bytes;

#if defined ON_networks || defined ON_ragged_models
extern d0_node *x, *labels, *loss;
extern d0_array *some_images, *their_labels;
extern double value;
#elif defined ON_ensembles
extern int count;
extern d0_node *output, *loss;
extern d0_array *x[], *target[], *residuals;
extern d0_feed feeds[][2];
extern d0_submodel submodels[];
extern d0_optimizer_options adam;
extern d0_ensemble *ensemble;
extern float fitted[];
#else
extern d0_array *x, *y;
#endif

#if defined ON_README
extern int points;
extern d0_kernel *height;
extern d0_array *sum;
extern double total;
#elif defined ON_arrays
extern int64_t n;
extern float values[];
extern d0_kernel *relax;
void plot(const float *values, int64_t count);
#elif defined ON_blas
extern d0_array *w, *g;
#elif defined ON_checkpoints
extern bool resumes;
extern d0_dataset *dataset;
extern d0_batch batch;
#elif defined ON_clusters
extern d0_file *file;
extern const char *path;
#elif defined ON_datasets
extern d0_dataset *data;
extern int64_t items, offsets[];
extern float values[];
#elif defined ON_existing_code
extern d0_kernel *axpy;
extern const char *source;
#elif defined ON_failure
extern double total;
d0_status sum_of_file(double *total, d0_array *array);
#elif defined ON_large_data
extern d0_type type;
extern d0_shape shape;
extern d0_array *view;
extern d0_kernel *relax;
extern struct store {
    int64_t rows_a_chunk;
} * store;
d0_status read_rows(void *context, int64_t first_row, int64_t rows, void *data);
d0_status write_rows(void *context, int64_t first_row, int64_t rows, const void *data);
#elif defined ON_loops
typedef struct checkpoint {
    int64_t step;
    double x[100];
} checkpoint;
extern checkpoint safe;
extern d0_loop *loop;
extern d0_loop_options options;
extern int64_t steps, all_steps;
extern d0_kernel *relax, *judge, *propose, *price, *decide, *apply;
extern d0_array *b, *residual, *done, *row, *move, *rise, *accepted;
#elif defined ON_ragged
extern d0_kernel *sum, *relu;
extern d0_array *sums, *entries, *mapped;
#elif defined ON_sample_gradients
extern int64_t rows;
extern d0_array *g, *labels;
#elif defined ON_selftest
#include "../../tools/selftest/check.h"
d0_status my_dot(d0_array **result, d0_array *array);
const float *dot_on_host(const float *values, int64_t count);
#elif defined ON_tasks
extern struct model {
    d0_array *x, *w, *loss;
} models[40];
extern d0_tasks *tasks;
extern d0_kernel *fit;
extern d0_array *total;
extern int rounds;
extern float loss;
void load_model(struct model *model, d0_runtime *child);
#endif
