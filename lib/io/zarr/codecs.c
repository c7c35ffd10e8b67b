#include "codecs.h"

#define ZLIB_CONST
#include <blosc.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* One compression being undone. */
typedef struct expansion {
    byte_codec codec;
    byte_view encoded;
    char *target;
    int64_t capacity, bytes;
    const char *name;
} expansion;

void d0io_zarr_coder_free(coder *tools)
{
    ZSTD_freeDCtx(tools->zstd_decoder);
    ZSTD_freeCCtx(tools->zstd_encoder);
    if (tools->inflater)
        inflateEnd(tools->inflater);
    free(tools->inflater);
    free(tools->crc_tables);
    for (size_t i = 0; i < COUNT_OF(tools->between); i++)
        d0io_zarr_buffer_free(&tools->between[i]);
    *tools = (coder){0};
}

/* With MAX_CHUNK_BYTES and MAX_BYTE_CODECS, this stays within the 31 bits that Blosc counts in. */
int64_t d0io_zarr_encoded_limit(int64_t bytes, int count)
{
    return bytes + count * (bytes / 6 + KIB);
}

/* ---- CRC-32C, eight bytes at a step ---- */

enum { CRC_STEP = 8 };

static void fill_crc_tables(uint32_t (*tables)[256])
{
    const uint32_t reflected_castagnoli = 0x82f63b78;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int table = 0; table < CRC_STEP; table++) {
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (crc & 1 ? reflected_castagnoli : 0);
            tables[table][byte] = crc;
        }
    }
}

static uint32_t crc32c(byte_view text, uint32_t (*tables)[256])
{
    const unsigned char *at = (const unsigned char *)text.data, *end = at + text.bytes;
    uint32_t crc = UINT32_MAX;
    for (; end - at >= CRC_STEP; at += CRC_STEP)
        crc = tables[7][(at[0] ^ crc) & 255] ^ tables[6][(at[1] ^ crc >> 8) & 255] ^
              tables[5][(at[2] ^ crc >> 16) & 255] ^ tables[4][at[3] ^ crc >> 24] ^
              tables[3][at[4]] ^ tables[2][at[5]] ^ tables[1][at[6]] ^ tables[0][at[7]];
    for (; at < end; at++)
        crc = tables[0][(*at ^ crc) & 255] ^ crc >> 8;
    return ~crc;
}

d0_status d0io_zarr_strip_checksum(byte_view *checked, coder *tools, const char *name)
{
    if (checked->bytes < CHECKSUM_BYTES)
        return FAIL(D0_ERR_FORMAT, "%s: truncated: it lacks its crc32c checksum", name);
    if (!tools->crc_tables) {
        tools->crc_tables = malloc(CRC_STEP * sizeof *tools->crc_tables);
        if (!tools->crc_tables)
            return FAIL_MEMORY(name);
        fill_crc_tables(tools->crc_tables);
    }
    checked->bytes -= CHECKSUM_BYTES;
    if (crc32c(*checked, tools->crc_tables) !=
        load_little_endian(checked->data + checked->bytes, CHECKSUM_BYTES))
        return FAIL(D0_ERR_FORMAT, "%s: damaged: its crc32c checksum does not match", name);
    return D0_OK;
}

/* ---- Decompression ---- */

static d0_status damaged(const expansion *work, const char *cause)
{
    return FAIL(D0_ERR_FORMAT, "%s: damaged or truncated %s data: %s", work->name,
                d0io_zarr_codec_name(work->codec), cause);
}

static d0_status too_long(int64_t capacity, const char *name)
{
    return FAIL(D0_ERR_FORMAT, "%s: damaged: it decodes to more than %" PRId64 " bytes", name,
                capacity);
}

static d0_status expand_zstd(expansion *work, coder *tools)
{
    if (!tools->zstd_decoder)
        tools->zstd_decoder = ZSTD_createDCtx();
    if (!tools->zstd_decoder)
        return FAIL_MEMORY(work->name);
    const size_t result =
        ZSTD_decompressDCtx(tools->zstd_decoder, work->target, (size_t)work->capacity,
                            work->encoded.data, (size_t)work->encoded.bytes);
    if (ZSTD_getErrorCode(result) == ZSTD_error_dstSize_tooSmall)
        return too_long(work->capacity, work->name);
    if (ZSTD_isError(result))
        return damaged(work, ZSTD_getErrorName(result));
    work->bytes = (int64_t)result;
    return D0_OK;
}

static z_stream *inflater_of(coder *tools)
{
    if (tools->inflater)
        return tools->inflater;
    z_stream *stream = calloc(1, sizeof *stream);
    if (stream && inflateInit(stream) == Z_OK)
        tools->inflater = stream;
    else
        free(stream);
    return tools->inflater;
}

static d0_status expand_deflate(expansion *work, coder *tools)
{
    enum { GZIP_WRAPPER = 16 };
    z_stream *stream = inflater_of(tools);
    if (!stream)
        return FAIL_MEMORY(work->name);
    stream->next_in = (const Bytef *)work->encoded.data;
    stream->avail_in = (uInt)work->encoded.bytes;
    stream->next_out = (Bytef *)work->target;
    stream->avail_out = (uInt)work->capacity;
    int result = Z_OK;
    do { /* gzip may have several members */
        inflateReset2(stream, MAX_WBITS + (work->codec == CODEC_GZIP ? GZIP_WRAPPER : 0));
        result = inflate(stream, Z_FINISH);
    } while (result == Z_STREAM_END && stream->avail_in && work->codec == CODEC_GZIP);
    work->bytes = work->capacity - stream->avail_out;

    if (result == Z_MEM_ERROR)
        return FAIL_MEMORY(work->name);
    if (result == Z_BUF_ERROR && stream->avail_in)
        return too_long(work->capacity, work->name);
    if (result != Z_STREAM_END)
        return damaged(work, stream->msg ? stream->msg : "it ends early");
    return stream->avail_in ? damaged(work, "bytes follow its end") : D0_OK;
}

static d0_status expand_blosc(expansion *work)
{
    size_t claimed = 0;
    if (blosc_cbuffer_validate(work->encoded.data, (size_t)work->encoded.bytes, &claimed) != 0)
        return damaged(work, "its header does not match its size");
    if (claimed > (size_t)work->capacity)
        return too_long(work->capacity, work->name);
    const char *library = blosc_cbuffer_complib(work->encoded.data);
    if (!library)
        return damaged(work, "its header names no compressor");
    work->bytes = blosc_decompress_ctx(work->encoded.data, work->target, claimed, 1);
    if (work->bytes != (int64_t)claimed)
        return FAIL(D0_ERR_FORMAT, "%s: damaged blosc data, or this Blosc library lacks %s",
                    work->name, library);
    return D0_OK;
}

static d0_status expand(expansion *work, coder *tools)
{
    if (work->codec == CODEC_ZSTD)
        return expand_zstd(work, tools);
    return work->codec == CODEC_BLOSC ? expand_blosc(work) : expand_deflate(work, tools);
}

d0_status d0io_zarr_decode(void *target, int64_t *bytes, int64_t capacity, byte_view encoded,
                           const codec_chain *chain, coder *tools, const char *name)
{
    for (int i = chain->count - 1, turn = 0; i >= 0; i--) {
        if (chain->items[i] == CODEC_CRC32C) {
            TRY(d0io_zarr_strip_checksum(&encoded, tools, name));
            continue;
        }
        expansion work = {.codec = chain->items[i],
                          .encoded = encoded,
                          .target = target,
                          .capacity = d0io_zarr_encoded_limit(capacity, i),
                          .name = name};
        if (i > 0) {
            buffer *between = &tools->between[turn++ % 2];
            TRY(d0io_zarr_reserve(between, work.capacity, name));
            work.target = between->data;
        }
        TRY(expand(&work, tools));
        encoded = (byte_view){work.target, work.bytes};
    }
    if (encoded.bytes > capacity)
        return too_long(capacity, name);
    if (encoded.data != target)
        memcpy(target, encoded.data, (size_t)encoded.bytes);
    *bytes = encoded.bytes;
    return D0_OK;
}

/* ---- Compression ---- */

d0_status d0io_zarr_compress(byte_view *compressed, byte_view plain, coder *tools, const char *name)
{
    if (!tools->zstd_encoder) {
        tools->zstd_encoder = ZSTD_createCCtx();
        if (!tools->zstd_encoder)
            return FAIL_MEMORY(name);
        ZSTD_CCtx_setParameter(tools->zstd_encoder, ZSTD_c_compressionLevel, WRITTEN_ZSTD_LEVEL);
        ZSTD_CCtx_setParameter(tools->zstd_encoder, ZSTD_c_checksumFlag, 1);
    }
    buffer *room = &tools->between[0];
    TRY(d0io_zarr_reserve(room, (int64_t)ZSTD_compressBound((size_t)plain.bytes), name));
    const size_t result = ZSTD_compress2(tools->zstd_encoder, room->data, (size_t)room->capacity,
                                         plain.data, (size_t)plain.bytes);
    if (ZSTD_isError(result))
        return FAIL(D0_ERR_MEMORY, "%s: cannot compress it: %s", name, ZSTD_getErrorName(result));
    *compressed = (byte_view){room->data, (int64_t)result};
    return D0_OK;
}
