/* How an array's values lie in its chunks: what the metadata of either version comes down to. */
#ifndef D0IO_ZARR_LAYOUT_H
#define D0IO_ZARR_LAYOUT_H

#include "element.h"

/* Each is checked before anything is allocated for it, and stated in docs/zarr.md. */
enum {
    MAX_BYTE_CODECS = 4,
    MAX_LEVELS = 4,
    MAX_INDEX_BYTES = 64 * MIB,
};

enum { INDEX_ENTRY_BYTES = 16, MAX_CHUNK_KEY_BYTES = 2 + 20 * D0_MAX_RANK };

typedef enum byte_codec {
    CODEC_ZSTD,
    CODEC_GZIP,
    CODEC_ZLIB,
    CODEC_BLOSC,
    CODEC_CRC32C
} byte_codec;

/* In the order of encoding. */
typedef struct codec_chain {
    int count;
    byte_codec items[MAX_BYTE_CODECS];
} codec_chain;

/* A chunk, or a shard of the next level's. */
typedef struct level {
    int64_t extent[D0_MAX_RANK]; /* along the array's axes, whatever the order */
    int order[D0_MAX_RANK];      /* the array's axes as they are stored, the slowest first */
    codec_chain codecs;
    struct {
        bool at_start;
        bool big_endian;
        bool has_checksum;
    } index; /* of a shard */
} level;

typedef struct layout {
    element element;
    d0_shape shape; /* a scalar's is (1) */
    bool scalar;
    char fill[8];      /* as loaded */
    bool key_prefixed; /* "c/0/1" rather than "0/1" */
    char separator;    /* 0 if the metadata does not say */
    int shard_levels;  /* levels[0] is a file, and levels[shard_levels] holds values */
    level levels[MAX_LEVELS];
} layout;

/* A row-major, uncompressed array in one chunk, to be filled in further. */
layout d0io_zarr_plain_layout(element stored, d0_shape shape);

static inline const level *chunk_level(const layout *array)
{
    return &array->levels[array->shard_levels];
}

/* A band is the rows that the same chunks hold. */
static inline int64_t band_rows(const layout *array)
{
    return chunk_level(array)->extent[0];
}

static inline int64_t loaded_row_bytes(const layout *array)
{
    return row_elements(array->shape) * (int64_t)d0_type_size(array->element.type);
}

/* Whether some of a chunk's rows can be read or written without the rest. */
static inline bool rows_are_addressable(const layout *array)
{
    return chunk_level(array)->codecs.count == 0 && chunk_level(array)->order[0] == 0;
}

int64_t d0io_zarr_level_elements(const layout *array, int depth);
int64_t d0io_zarr_chunks_per_band(const layout *array);

/* Of the shard at `depth`, without the checksum. */
int64_t d0io_zarr_index_bytes(const layout *array, int depth);

/* Whole bands, with work for `threads`. */
int64_t d0io_zarr_grain(const layout *array, int threads);

/* Of the file whose first element is at `origin`. */
void d0io_zarr_chunk_key(char key[MAX_CHUNK_KEY_BYTES], const layout *array, const int64_t *origin);

const char *d0io_zarr_codec_name(byte_codec codec);

/* For people. */
void d0io_zarr_describe(char *text, size_t capacity, const layout *array);

#endif
