#include "images.h"

#include "networks.h"

#include <dim0/io.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { PLANE_BYTES = IMAGE_SIDE * IMAGE_SIDE, IMAGE_BYTES = IMAGE_CHANNELS * PLANE_BYTES };
enum { CIFAR_BATCHES = 5 };

/* ---- Members of files ---- */

typedef struct member {
    char path[PATH_MAX];
    const char *key;
    d0_file *file;
    d0_shape shape;
} member;

static bool find(member *self, const char *folder, const char *subfolder, const char *name)
{
    struct stat found;
    const int length = snprintf(self->path, sizeof self->path, "%s/%s%s", folder, subfolder, name);
    return length < (int)sizeof self->path && lstat(self->path, &found) == 0;
}

static d0_status open_member(member *self, d0_format format)
{
    d0_member_info info = D0_INIT(d0_member_info);
    d0_status status = d0_file_open(&self->file, self->path);
    if (!status && d0_file_format(self->file) != format)
        return d0_error_set(D0_ERR_FORMAT, "%s: its format is %s, not %s", self->path,
                            d0_format_name(d0_file_format(self->file)), d0_format_name(format));
    if (!status)
        status = d0_file_describe(&info, self->file, self->key);
    if (!status && info.type != D0_U8)
        return d0_error_set(D0_ERR_FORMAT, "%s: its values are %s, not uint8", self->path,
                            info.stored_type);
    self->shape = info.shape;
    return status;
}

static d0_status check_shapes(const member *images, const member *labels)
{
    const d0_shape shape = images->shape;
    const bool is_grey = shape.rank == 3 && shape.dims[1] > 0 && shape.dims[1] <= IMAGE_SIDE &&
                         shape.dims[2] > 0 && shape.dims[2] <= IMAGE_SIDE;
    if (!is_grey && d0_file_format(images->file) != D0_FORMAT_CIFAR10)
        return d0_error_set(D0_ERR_SHAPE, "%s: it does not hold grey images of up to %d x %d",
                            images->path, IMAGE_SIDE, IMAGE_SIDE);
    if (labels->shape.rank != 1)
        return d0_error_set(D0_ERR_SHAPE, "%s: labels have 1 axis, not %d", labels->path,
                            labels->shape.rank);
    if (labels->shape.dims[0] != shape.dims[0])
        return d0_error_set(D0_ERR_SHAPE, "%s has %lld images, but %s has %lld labels",
                            images->path, (long long)shape.dims[0], labels->path,
                            (long long)labels->shape.dims[0]);
    if (shape.dims[0] == 0)
        return d0_error_set(D0_ERR_SHAPE, "%s: it has no images", images->path);
    return D0_OK;
}

static d0_status read_labels(uint8_t *labels, const member *from)
{
    const int64_t count = from->shape.dims[0];
    const d0_status status =
        d0_file_read_rows(from->file, from->key, 0, count, labels, (size_t)count);
    for (int64_t i = 0; i < count && !status; i++)
        if (labels[i] >= CLASS_COUNT)
            return d0_error_set(D0_ERR_VALUE,
                                "%s: image %lld has the label %d, but the classes are 0 to %d",
                                from->path, (long long)i, labels[i], CLASS_COUNT - 1);
    return status;
}

/* Puts each in the middle of a black square, in every channel. They start packed at the front of
 * `pixels`, so the last goes first. */
static void spread_grey(uint8_t *pixels, d0_shape shape)
{
    const int64_t height = shape.dims[1], width = shape.dims[2];
    const int64_t corner = (IMAGE_SIDE - height) / 2 * IMAGE_SIDE + (IMAGE_SIDE - width) / 2;
    uint8_t plane[PLANE_BYTES] = {0};
    for (int64_t image = shape.dims[0] - 1; image >= 0; image--) {
        for (int64_t y = 0; y < height; y++)
            memcpy(plane + corner + y * IMAGE_SIDE, pixels + (image * height + y) * width,
                   (size_t)width);
        for (int64_t channel = 0; channel < IMAGE_CHANNELS; channel++)
            memcpy(pixels + image * IMAGE_BYTES + channel * PLANE_BYTES, plane, sizeof plane);
    }
}

static d0_status read_pixels(uint8_t *pixels, const member *from)
{
    const int64_t *dims = from->shape.dims;
    const bool is_grey = from->shape.rank == 3;
    const size_t bytes = (size_t)(dims[0] * (is_grey ? dims[1] * dims[2] : IMAGE_BYTES));
    const d0_status status = d0_file_read_rows(from->file, from->key, 0, dims[0], pixels, bytes);
    if (!status && is_grey)
        spread_grey(pixels, from->shape);
    return status;
}

static d0_status grow(uint8_t **bytes, int64_t count)
{
    uint8_t *grown = realloc(*bytes, (size_t)count);
    if (!grown)
        return d0_error_set(D0_ERR_MEMORY, "the images do not fit the host's memory");
    *bytes = grown;
    return D0_OK;
}

static d0_status append(image_set *self, member *images, member *labels, d0_format format)
{
    d0_status status = open_member(images, format);
    if (!status)
        status = open_member(labels, format);
    if (!status)
        status = check_shapes(images, labels);
    const int64_t total = self->count + images->shape.dims[0];
    if (!status)
        status = grow(&self->labels, total);
    if (!status)
        status = grow(&self->pixels, total * IMAGE_BYTES);
    if (!status)
        status = read_labels(self->labels + self->count, labels);
    if (!status)
        status = read_pixels(self->pixels + self->count * IMAGE_BYTES, images);
    if (!status)
        self->count = total;
    d0_file_close(&images->file);
    d0_file_close(&labels->file);
    return status;
}

/* ---- CIFAR-10 ---- */

static d0_status append_batch(image_set *self, member *images)
{
    member labels = *images;
    images->key = "images";
    labels.key = "labels";
    return append(self, images, &labels, D0_FORMAT_CIFAR10);
}

static bool find_batch(member *batch, const char *folder, const char *subfolder, int number)
{
    char name[32];
    (void)snprintf(name, sizeof name, "data_batch_%d.bin", number);
    return find(batch, folder, subfolder, name);
}

static int last_batch(const char *folder, const char *subfolder)
{
    member batch = {.file = NULL};
    int number = CIFAR_BATCHES;
    while (number > 0 && !find_batch(&batch, folder, subfolder, number))
        number--;
    return number;
}

/* A smaller set may end early. A file that is missing otherwise fails as it is opened. */
static d0_status read_cifar(image_set *training, image_set *validation, const char *folder,
                            const char *subfolder)
{
    member batch = {.file = NULL};
    (void)find(&batch, folder, subfolder, "test_batch.bin");
    d0_status status = append_batch(validation, &batch);
    for (int number = 1, last = last_batch(folder, subfolder); number <= last && !status;
         number++) {
        (void)find_batch(&batch, folder, subfolder, number);
        status = append_batch(training, &batch);
    }
    return status;
}

/* ---- IDX ---- */

/* Some unpackers leave a dot before "idx". If none is found, the path is the usual one. */
static bool find_idx(member *self, const char *folder, const char *part, const char *kind, int rank)
{
    for (int variant = 3; variant >= 0; variant--) {
        char name[64];
        (void)snprintf(name, sizeof name, "%s-%s%cidx%d-ubyte%s", part, kind,
                       variant & 2 ? '.' : '-', rank, variant & 1 ? ".gz" : "");
        if (find(self, folder, "", name))
            return true;
    }
    return false;
}

static d0_status read_idx(image_set *self, const char *folder, const char *part)
{
    member images = {.file = NULL}, labels = {.file = NULL};
    (void)find_idx(&images, folder, part, "images", 3);
    (void)find_idx(&labels, folder, part, "labels", 1);
    return append(self, &images, &labels, D0_FORMAT_IDX);
}

/* ---- Either ---- */

d0_status images_read(image_set *training, image_set *validation, const char *folder)
{
    static const char *const subfolders[] = {"", "cifar-10-batches-bin/"};
    struct stat found;
    if (stat(folder, &found) != 0)
        return d0_error_set(D0_ERR_IO, "%s: %s", folder, strerror(errno));
    if (!S_ISDIR(found.st_mode))
        return d0_error_set(D0_ERR_IO, "%s: it is not a folder", folder);
    for (size_t i = 0; i < sizeof subfolders / sizeof *subfolders; i++)
        if (last_batch(folder, subfolders[i]) > 0)
            return read_cifar(training, validation, folder, subfolders[i]);
    if (!find_idx(&(member){.file = NULL}, folder, "train", "images", 3))
        return d0_error_set(D0_ERR_IO,
                            "%s: it has neither CIFAR-10's binary batches (data_batch_1.bin and so "
                            "on) nor IDX files (train-images-idx3-ubyte and so on)",
                            folder);
    const d0_status status = read_idx(training, folder, "train");
    return status ? status : read_idx(validation, folder, "t10k");
}

d0_status images_make_up(image_set *self, int64_t count)
{
    uint32_t state = 1;
    d0_status status = grow(&self->labels, count);
    if (!status)
        status = grow(&self->pixels, count * IMAGE_BYTES);
    for (int64_t i = 0; i < count * IMAGE_BYTES && !status; i++) {
        state = state * 1664525 + 1013904223;
        self->pixels[i] = (uint8_t)(state >> 24);
    }
    for (; self->count < count && !status; self->count++)
        self->labels[self->count] = self->pixels[self->count * IMAGE_BYTES] % CLASS_COUNT;
    return status;
}

void images_free(image_set *self)
{
    free(self->pixels);
    free(self->labels);
    *self = (image_set){0, NULL, NULL};
}

d0_status images_as_dataset(d0_dataset **dataset, d0_runtime *runtime, const image_set *images,
                            const d0_dataset_options *options)
{
    const float scale = 2.0F / 255, shift = -1;
    d0_scaling scaling = D0_INIT(d0_scaling);
    scaling.channels = 1;
    scaling.scale = &scale;
    scaling.shift = &shift;
    d0_status status = d0_dataset_create(dataset, runtime, options);
    if (!status)
        status =
            d0_dataset_add_host(*dataset, "images", D0_U8,
                                D0_SHAPE(images->count, IMAGE_CHANNELS, IMAGE_SIDE, IMAGE_SIDE),
                                images->pixels, &scaling);
    if (!status)
        status = d0_dataset_add_host(*dataset, "labels", D0_U8, D0_SHAPE(images->count),
                                     images->labels, NULL);
    if (status)
        d0_dataset_free(dataset);
    return status;
}
