#include "trainee.h"

#include <dim0/io.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- The run. Fixtures are of it, so it must stay as it is. ---- */

recipe recipe_for(d0_method method)
{
    recipe how = {D0_INIT(d0_optimizer_options), D0_INIT(d0_dataset_options), IMAGES};
    ASSERT_OK(d0_optimizer_defaults(&how.optimizer, method));
    how.optimizer.learning_rate = 0.02;
    if (method == D0_SGD)
        how.optimizer.momentum = 0.9;
    else
        how.optimizer.epsilon = 1e-3; /* so that rounding is not magnified into whole steps */
    how.data.batch_rows = 6;
    how.data.shuffle = true;
    how.data.seed = UINT64_MAX - 4;
    return how;
}

static d0_model *new_model(d0_runtime *runtime, uint64_t seed, int64_t grain)
{
    d0_graph *graph = new_graph();
    d0_node *y = input_of(graph, "x", D0_SHAPE(2, 3, 4));
    d0_node *labels, *loss;
    d0_layer_options unbiased = D0_INIT(d0_layer_options), tied = unbiased;
    unbiased.flags = D0_NO_BIAS;
    tied.weight = "tied.weight";
    ASSERT_OK(d0_nn_input(&labels, graph, "labels", D0_I64, D0_SCALAR));
    ASSERT_OK(d0_nn_conv2d(&y, y, "conv", 3, d0_square_window(2, 1, 0), &unbiased));
    ASSERT_OK(d0_nn_batch_norm(&y, y, "norm", NULL));
    ASSERT_OK(d0_nn_flatten(&y, y));
    ASSERT_OK(d0_nn_dropout(&y, y, 0.25));
    ASSERT_OK(d0_nn_linear(&y, y, "fc", TRAINEE_CLASSES, NULL));
    ASSERT_OK(d0_nn_linear(&y, y, "tied", TRAINEE_CLASSES, NULL));
    ASSERT_OK(d0_nn_linear(&y, y, "head", TRAINEE_CLASSES, &tied));
    ASSERT_OK(d0_nn_cross_entropy(&loss, y, labels));

    d0_model *model;
    d0_model_options options = D0_INIT(d0_model_options);
    options.seed = seed;
    options.grain = grain;
    ASSERT_OK(d0_model_create(&model, runtime, y, loss, &options));
    d0_graph_free(&graph);
    return model;
}

static void write_parameters(d0_model *model, uint64_t seed)
{
    float *values = random_floats(d0_model_parameter_count(model), seed);
    for (int64_t i = 0; i < d0_model_tensor_count(model); i++) {
        d0_tensor_info info = D0_INIT(d0_tensor_info);
        ASSERT_OK(d0_model_describe(&info, model, i));
        if (info.column >= 0)
            ASSERT_OK(d0_model_write(model, info.name, values + info.column,
                                     (size_t)shape_elements(info.shape) * sizeof *values));
    }
    free(values);
}

trainee *new_trainee(d0_runtime *runtime, recipe how)
{
    trainee *self = allocate(1, sizeof *self);
    self->model = new_model(runtime, how.data.seed, how.data.grain);
    write_parameters(self->model, how.data.seed);
    ASSERT_OK(d0_optimizer_create(&self->optimizer, self->model, &how.optimizer));
    self->images = random_floats((int64_t)IMAGES * PIXELS, 2);
    for (int i = 0; i < IMAGES; i++)
        self->labels[i] = i % TRAINEE_CLASSES;
    ASSERT_OK(d0_dataset_create(&self->dataset, runtime, &how.data));
    ASSERT_OK(d0_dataset_add_host(self->dataset, "x", D0_F32, D0_SHAPE(how.rows, 2, 3, 4),
                                  self->images, NULL));
    ASSERT_OK(d0_dataset_add_host(self->dataset, "labels", D0_I64, D0_SHAPE(how.rows), self->labels,
                                  NULL));
    return self;
}

void free_trainee(trainee *self)
{
    d0_dataset_free(&self->dataset);
    d0_optimizer_free(&self->optimizer);
    d0_model_free(&self->model);
    free(self->images);
    free(self);
}

void train(trainee *self, int steps)
{
    for (int i = 0; i < steps; i++) {
        d0_batch batch;
        ASSERT_OK(d0_dataset_next(&batch, self->dataset));
        ASSERT_OK(d0_optimizer_train_step(self->optimizer, batch));
    }
}

void train_on_a_bad_label(trainee *self)
{
    d0_runtime *runtime = d0_model_runtime(self->model);
    d0_array *x = random_array(runtime, D0_SHAPE(4, 2, 3, 4), 3);
    d0_array *labels = split_array(runtime, D0_I64, D0_SHAPE(4), (int64_t[]){0, 1, 7, 2});
    ASSERT_OK(d0_optimizer_train_step(self->optimizer, D0_BATCH({"x", x}, {"labels", labels})));
    d0_array_free(&x);
    d0_array_free(&labels);
}

d0_status save_trainee(trainee *self, const char *path)
{
    return d0_checkpoint_save(path, self->model, self->optimizer, self->dataset);
}

d0_status load_trainee(trainee *self, const char *path)
{
    return d0_checkpoint_load(path, self->model, self->optimizer, self->dataset);
}

/* ---- Files ---- */

static char *folder;
static char *paths[16];
static int path_count;

void begin_scratch(void)
{
    folder = make_scratch_folder();
    path_count = 0;
}

void end_scratch(void)
{
    for (int i = 0; i < path_count; i++) {
        unlink(paths[i]);
        free(paths[i]);
    }
    ck_assert_msg(rmdir(folder) == 0, "a file is left behind in %s", folder);
    free(folder);
}

const char *scratch_path(const char *name)
{
    for (int i = 0; i < path_count; i++)
        if (strcmp(paths[i] + strlen(folder) + 1, name) == 0)
            return paths[i];
    ck_assert_int_lt(path_count, COUNT_OF(paths));
    ck_assert_int_gt(asprintf(&paths[path_count], "%s/%s", folder, name), 0);
    return paths[path_count++];
}

const char *fixture_path(const char *name, const char *suffix)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tests/fixtures/%s%s.safetensors", getenv("abs_top_srcdir"),
             name, suffix);
    return path;
}

stored_file *read_stored(const char *path)
{
    stored_file *stored = allocate(1, sizeof *stored);
    d0_file *file;
    ASSERT_OK(d0_file_open(&file, path));
    stored->count = (int)d0_file_member_count(file);
    ck_assert_int_le(stored->count, COUNT_OF(stored->tensors));
    for (int i = 0; i < stored->count; i++) {
        stored_tensor *next = &stored->tensors[i];
        d0_member_info info = D0_INIT(d0_member_info);
        snprintf(next->key, sizeof next->key, "%s", d0_file_member_key(file, i));
        ASSERT_OK(d0_file_describe(&info, file, next->key));
        ck_assert(info.type == D0_F32 || info.type == D0_F64 || info.type == D0_I64);
        next->dtype = info.type == D0_F32 ? "F32" : info.type == D0_F64 ? "F64" : "I64";
        next->shape = info.shape;
        next->bytes = (size_t)shape_elements(info.shape) * d0_type_size(info.type);
        ck_assert_uint_le(next->bytes, sizeof next->doubles);
        ASSERT_OK(d0_file_read_rows(file, next->key, 0, info.shape.rank ? info.shape.dims[0] : 1,
                                    next->doubles, next->bytes));
    }
    d0_file_close(&file);
    return stored;
}

void write_stored(const stored_file *file, const char *path)
{
    FILE *output = fopen(path, "wb");
    ck_assert_ptr_nonnull(output);
    uint64_t header_bytes = 0;
    size_t offset = 0;
    fwrite(&header_bytes, sizeof header_bytes, 1, output);
    for (int i = 0; i < file->count; i++) {
        const stored_tensor *next = &file->tensors[i];
        fprintf(output, "%c\"%s\":{\"dtype\":\"%s\",\"shape\":[", i ? ',' : '{', next->key,
                next->dtype);
        for (int axis = 0; axis < next->shape.rank; axis++)
            fprintf(output, "%s%" PRId64, axis ? "," : "", next->shape.dims[axis]);
        fprintf(output, "],\"data_offsets\":[%zu,%zu]}", offset, offset + next->bytes);
        offset += next->bytes;
    }
    fputc('}', output);
    header_bytes = (uint64_t)ftell(output) - sizeof header_bytes;
    for (int i = 0; i < file->count; i++)
        fwrite(file->tensors[i].doubles, 1, file->tensors[i].bytes, output);
    ck_assert_int_eq(fseek(output, 0, SEEK_SET), 0);
    fwrite(&header_bytes, sizeof header_bytes, 1, output);
    ck_assert_int_eq(fclose(output), 0);
}

stored_tensor *stored_at(stored_file *file, const char *key)
{
    int i = 0;
    while (i < file->count && strcmp(file->tensors[i].key, key) != 0)
        i++;
    ck_assert_msg(i < file->count, "the file lacks %s", key);
    return &file->tensors[i];
}

void remove_stored(stored_file *file, const char *key)
{
    *stored_at(file, key) = file->tensors[file->count - 1];
    file->count--;
}

void assert_same_files(const char *path, const char *other)
{
    stored_file *ours = read_stored(path);
    stored_file *theirs = read_stored(other);
    ck_assert_int_eq(ours->count, theirs->count);
    for (int i = 0; i < ours->count; i++) {
        const stored_tensor *next = &ours->tensors[i];
        const stored_tensor *match = stored_at(theirs, next->key);
        ck_assert_msg(next->bytes == match->bytes &&
                          memcmp(next->integers, match->integers, next->bytes) == 0,
                      "%s differs", next->key);
    }
    free(ours);
    free(theirs);
}

void assert_close_files(const char *path, const char *expected)
{
    stored_file *ours = read_stored(path);
    stored_file *theirs = read_stored(expected);
    for (int i = 0; i < theirs->count; i++) {
        const stored_tensor *wanted = &theirs->tensors[i];
        const stored_tensor *found = stored_at(ours, wanted->key);
        const bool is_rounding = strstr(wanted->key, "loss_remainder");
        ck_assert_msg(found->bytes == wanted->bytes, "%s has another size", wanted->key);
        if (strcmp(wanted->dtype, "F32") == 0)
            ASSERT_CLOSE(found->floats, wanted->floats, shape_elements(wanted->shape), 1e-4);
        else if (strcmp(wanted->dtype, "I64") == 0)
            ck_assert_msg(found->integers[0] == wanted->integers[0], "%s differs", wanted->key);
        else if (!is_rounding)
            ck_assert_msg(fabs(found->doubles[0] - wanted->doubles[0]) <=
                              1e-4 * fabs(wanted->doubles[0]),
                          "%s differs", wanted->key);
    }
    free(ours);
    free(theirs);
}
