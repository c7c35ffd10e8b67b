/* libdim0-io: arrays from and to files. docs/files.md lists what each format may hold.
 *
 * A file holds one or more *members*, each an array. Where a call takes a `key`, NULL stands for
 * the only member. Any thread may use a d0_file; a d0_writer is for one thread at a time. */
#ifndef DIM0_IO_H
#define DIM0_IO_H

#include <dim0/dim0.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct d0_file d0_file;
typedef struct d0_writer d0_writer;

typedef enum d0_format {
    D0_NO_FORMAT = 0,
    D0_FORMAT_NPY = 1,
    D0_FORMAT_NPZ = 2,
    D0_FORMAT_ZARR2 = 3,
    D0_FORMAT_ZARR3 = 4,
    D0_FORMAT_SAFETENSORS = 5,
    D0_FORMAT_IDX = 6,
    D0_FORMAT_CIFAR10 = 7, /* its members are "images" and "labels" */
} d0_format;

/* "npy", "npz", "zarr2", "zarr3", "safetensors", "idx" or "cifar10". The string is static. */
D0_API const char *d0_format_name(d0_format format);

/* Told of each `rows` that are read or written, on any library thread. As a source does, it
 * fails the work by a status other than D0_OK. It must not call its writer. */
typedef d0_status (*d0_progress_fn)(void *context, int64_t rows);

/* ---- Reading ---- */

/* Recognises the format by content. It needs no runtime, and reads no more than headers. The file
 * must not be changed in place while it is in use. Replacing it by a rename does no harm, except
 * that a Zarr store which is then deleted fails the reads that follow. A pipe is read to its end.
 */
D0_API d0_status d0_file_open(d0_file **file, const char *path);

/* Frees the handle. Arrays that were loaded from the file stay usable. */
D0_API void d0_file_close(d0_file **file);

D0_API d0_format d0_file_format(const d0_file *file);

/* Strings last until the file is closed; past the end they are NULL. The key of a format without
 * names is "". */
D0_API int64_t d0_file_member_count(const d0_file *file);
D0_API const char *d0_file_member_key(const d0_file *file, int64_t index);

/* A safetensors file's metadata, or the attributes of a Zarr store's root: a string as it is, and
 * any other value as JSON. A key that the file lacks gives NULL. Strings last as those above do. */
D0_API int64_t d0_file_metadata_count(const d0_file *file);
D0_API const char *d0_file_metadata_key(const d0_file *file, int64_t index);
D0_API const char *d0_file_metadata(const d0_file *file, const char *key);

/* Start it with D0_INIT(d0_member_info); the library fills in the rest. */
typedef struct d0_member_info {
    size_t size;
    d0_type type; /* as loaded: float16 and bfloat16 become float32 */
    d0_shape shape;
    char stored_type[32]; /* such as "float16" */
    char layout[256];     /* for people: order, chunks, codecs */
} d0_member_info;

/* A member that dim0 cannot read is refused here, by the name of its type or codec. The file's
 * other members are unaffected. */
D0_API d0_status d0_file_describe(d0_member_info *info, d0_file *file, const char *key);

/* Straight into host memory. A member of rank 0 has one row. */
D0_API d0_status d0_file_read_rows(d0_file *file, const char *key, int64_t first_row, int64_t rows,
                                   void *data, size_t bytes);

/* Start it with D0_INIT(d0_load_options). */
typedef struct d0_load_options {
    size_t size;
    bool stream; /* keep no rows: every pass reads the file, and memory stays at a few windows */
    d0_progress_fn progress; /* not called for a mapped file */
    void *progress_context;  /* in use as long as the array and its work */
} d0_load_options;

/* An array whose rows are read when they are needed, so damage beyond the headers fails the work
 * that meets it. Rows stay on the devices as far as they fit, and the rest is streamed. Writing to
 * the array never changes the file. `options` may be NULL. Ranks check that they see the same type
 * and shape, and each reads its own rows. */
D0_API d0_status d0_file_load(d0_array **array, d0_runtime *runtime, d0_file *file, const char *key,
                              d0_placement placement, const d0_load_options *options);

/* Short for opening a file, loading its only member and closing it. */
D0_API d0_status d0_load(d0_array **array, d0_runtime *runtime, const char *path,
                         d0_placement placement);

/* ---- Writing ---- */

typedef enum d0_compression {
    D0_COMPRESSION_DEFAULT = 0, /* zstd in Zarr, and none elsewhere */
    D0_COMPRESSION_NONE = 1,
    D0_COMPRESSION_ZSTD = 2,
} d0_compression;

/* Start it with D0_INIT(d0_save_options). */
typedef struct d0_save_options {
    size_t size;
    d0_format format; /* else by the path: .npz, .safetensors, .zarr or a place in Zarr; or .npy */
    d0_compression compression;
    int64_t chunk_rows; /* Zarr; else chunks of a few MiB */
    bool sync;          /* the commit returns once all is on disk, as a checkpoint needs */
    d0_progress_fn progress;
    void *progress_context; /* in use until the commit or the discard */
} d0_save_options;

/* Until the commit, `path` keeps what it had, and may be an input. Open it before long work, to
 * learn early of a path that cannot be written. `options` may be NULL.
 *
 * Ranks all open a writer, and give it the same members. They make one output: each writes its own
 * rows of a split array, and rank 0 the rest. */
D0_API d0_status d0_writer_open(d0_writer **writer, const char *path,
                                const d0_save_options *options);

/* Adds an entry to a safetensors file's metadata, or to a Zarr store's attributes. */
D0_API d0_status d0_writer_set_metadata(d0_writer *writer, const char *key, const char *value);

/* Makes a member of the values that `array` has at the commit; the caller may free it before. In
 * Zarr, a NULL key makes the store an array, and any other makes it a group. */
D0_API d0_status d0_writer_add(d0_writer *writer, const char *key, d0_array *array);

/* Makes a member, and gives a split array of zeros that stands for it: what launches write there
 * passes to the file window by window, while the devices compute. Give all members and metadata
 * before anything writes to it. The caller frees the array, and does not use it after the commit.
 */
D0_API d0_status d0_writer_create(d0_array **array, d0_writer *writer, const char *key,
                                  d0_runtime *runtime, d0_type type, d0_shape shape);

/* Waits for the members' work, and puts the output in place by a rename. After any failure, that
 * work's included, the path has what it had before. Both calls free the writer, and must come
 * before its arrays' runtime is closed. After a discard, work that still needs a created member
 * fails with D0_ERR_CANCELLED. */
D0_API d0_status d0_writer_commit(d0_writer **writer);
D0_API void d0_writer_discard(d0_writer **writer);

/* Short for a writer with one member. */
D0_API d0_status d0_save(const char *path, d0_array *array, const d0_save_options *options);

#ifdef __cplusplus
}
#endif

#endif
