/* Compression and checksums: the codecs from bytes to bytes. */
#ifndef D0IO_ZARR_CODECS_H
#define D0IO_ZARR_CODECS_H

#include "buffer.h"
#include "layout.h"

enum { CHECKSUM_BYTES = 4, WRITTEN_ZSTD_LEVEL = 1 };

typedef struct byte_view {
    const char *data;
    int64_t bytes;
} byte_view;

/* One thread's contexts, each made when it is first needed. It starts as zeros. */
typedef struct coder {
    struct ZSTD_DCtx_s *zstd_decoder;
    struct ZSTD_CCtx_s *zstd_encoder;
    struct z_stream_s *inflater;
    uint32_t (*crc_tables)[256];
    buffer between[2];
} coder;

void d0io_zarr_coder_free(coder *tools);

/* More than any encoder makes of `bytes` with the first `count` codecs of a chain. */
int64_t d0io_zarr_encoded_limit(int64_t bytes, int count);

/* Gives up to `capacity` bytes, and their number. */
d0_status d0io_zarr_decode(void *target, int64_t *bytes, int64_t capacity, byte_view encoded,
                           const codec_chain *chain, coder *tools, const char *name);

/* Checks the CRC-32C that ends `checked`, and cuts it off. */
d0_status d0io_zarr_strip_checksum(byte_view *checked, coder *tools, const char *name);

/* With zstd. The result lasts until `tools` is used again. */
d0_status d0io_zarr_compress(byte_view *compressed, byte_view plain, coder *tools,
                             const char *name);

#endif
