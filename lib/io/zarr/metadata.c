#include "metadata.h"

#include "document.h"
#include "fill.h"

#include <inttypes.h>

#define CODEC_ADVICE "save it again with zstd, Blosc, gzip, zlib or no compression"

/* ---- Both versions ---- */

static d0_status malformed(const char *field, const char *name)
{
    return FAIL(D0_ERR_FORMAT, "%s: its \"%s\" is missing or malformed", name, field);
}

static int stored_rank(const layout *array)
{
    return array->scalar ? 0 : array->shape.rank;
}

static d0_status parse_shape(layout *array, element stored, const json_t *metadata,
                             const char *name)
{
    d0_shape shape;
    int64_t bytes = 0;
    TRY(d0io_json_shape(&shape, json_object_get(metadata, "shape"), "shape", name));
    TRY(d0io_shape_bytes(&bytes, shape, d0_type_size(stored.type), name));
    *array = d0io_zarr_plain_layout(stored, shape);
    return d0io_zarr_parse_fill(array->fill, json_object_get(metadata, "fill_value"), stored, name);
}

/* The list follows the level's order as it is so far. */
static d0_status parse_extents(level *target, const layout *array, const json_t *holder,
                               const char *field, const char *name)
{
    d0_shape extents;
    int64_t bytes = 0;
    TRY(d0io_json_shape(&extents, json_object_get(holder, field), field, name));
    if (extents.rank != stored_rank(array))
        return FAIL(D0_ERR_FORMAT, "%s: its \"%s\" has %d dimensions, and its shape %d", name,
                    field, extents.rank, stored_rank(array));
    /* Room enough for values of any type, and for a shard's index. */
    if (d0io_shape_bytes(&bytes, extents, INDEX_ENTRY_BYTES, name))
        return FAIL(D0_ERR_FORMAT, "%s: the size of its \"%s\" overflows", name, field);
    for (int i = 0; i < extents.rank; i++) {
        const int axis = target->order[i];
        if (extents.dims[i] == 0 && array->shape.dims[axis] != 0)
            return FAIL(D0_ERR_FORMAT, "%s: its \"%s\" has an extent of 0", name, field);
        target->extent[axis] = larger(1, extents.dims[i]);
    }
    return D0_OK;
}

static d0_status parse_separator(layout *array, const json_t *holder, const char *field,
                                 const char *name)
{
    const json_t *separator = json_object_get(holder, field);
    if (is_absent(separator))
        return D0_OK;
    if (!text_is(separator, ".") && !text_is(separator, "/"))
        return malformed(field, name);
    array->separator = json_string_value(separator)[0];
    return D0_OK;
}

static d0_status unsupported_codec(const char *codec, const char *name)
{
    return FAIL(D0_ERR_FORMAT, "%s: its codec '%.60s' is not supported; " CODEC_ADVICE, name,
                codec);
}

/* Stand-alone LZ4 would take another library, and is no writer's default. */
static bool find_byte_codec(byte_codec *found, const char *codec)
{
    const char *prefix = "numcodecs.";
    if (strncmp(codec, prefix, strlen(prefix)) == 0)
        codec += strlen(prefix);
    for (int known = CODEC_ZSTD; known <= CODEC_CRC32C; known++) {
        *found = (byte_codec)known;
        if (strcmp(codec, d0io_zarr_codec_name(*found)) == 0)
            return true;
    }
    return false;
}

static d0_status add_byte_codec(codec_chain *chain, const char *codec, const json_t *configuration,
                                const char *name)
{
    byte_codec found = CODEC_ZSTD;
    if (!find_byte_codec(&found, codec))
        return unsupported_codec(codec, name);
    if (found == CODEC_CRC32C && text_is(json_object_get(configuration, "location"), "start"))
        return unsupported_codec("crc32c at the start", name);
    if (chain->count == MAX_BYTE_CODECS)
        return FAIL(D0_ERR_FORMAT, "%s: it chains more codecs than the limit of %d", name,
                    MAX_BYTE_CODECS);
    chain->items[chain->count++] = found;
    return D0_OK;
}

static d0_status check_limits(const layout *array, const char *name)
{
    for (int depth = 0; depth <= array->shard_levels; depth++) {
        const bool is_shard = depth < array->shard_levels;
        const int64_t bytes =
            d0io_zarr_level_elements(array, depth) * (int64_t)d0_type_size(array->element.type);
        if (bytes > MAX_CHUNK_BYTES && (!is_shard || array->levels[depth].codecs.count))
            return FAIL(D0_ERR_FORMAT,
                        "%s: its chunks decode to %" PRId64 " bytes; the limit is %d. Save it "
                        "again with smaller chunks",
                        name, bytes, MAX_CHUNK_BYTES);
        if (is_shard && d0io_zarr_index_bytes(array, depth) > MAX_INDEX_BYTES)
            return FAIL(D0_ERR_FORMAT,
                        "%s: a shard's index takes %" PRId64 " bytes; the limit is %d", name,
                        d0io_zarr_index_bytes(array, depth), MAX_INDEX_BYTES);
    }
    return D0_OK;
}

/* ---- Version 2 ---- */

static d0_status parse_v2_type(element *stored, const json_t *type, const char *name)
{
    if (json_is_array(type))
        return FAIL(D0_ERR_FORMAT, "%s: its type, structured, is not supported; " TYPE_ADVICE,
                    name);
    if (!json_is_string(type))
        return malformed("dtype", name);
    if (!text_is(type, "bfloat16"))
        return d0io_element_from_descr(stored, json_string_value(type), name);
    *stored = (element){.type = D0_F32, .encoding = BFLOAT16};
    return D0_OK;
}

static d0_status add_v2_codec(level *chunk, const json_t *codec, const char *field,
                              const char *name)
{
    const char *id = json_string_value(json_object_get(codec, "id"));
    return id ? add_byte_codec(&chunk->codecs, id, codec, name) : malformed(field, name);
}

static d0_status parse_v2(layout *array, const json_t *metadata, const char *name)
{
    element stored;
    TRY(parse_v2_type(&stored, json_object_get(metadata, "dtype"), name));
    TRY(parse_shape(array, stored, metadata, name));
    level *chunk = &array->levels[0];
    TRY(parse_extents(chunk, array, metadata, "chunks", name));
    TRY(parse_separator(array, metadata, "dimension_separator", name));

    const json_t *order = json_object_get(metadata, "order");
    if (!text_is(order, "C") && !text_is(order, "F"))
        return malformed("order", name);
    for (int axis = 0; text_is(order, "F") && axis < array->shape.rank; axis++)
        chunk->order[axis] = array->shape.rank - 1 - axis;

    const json_t *filters = json_object_get(metadata, "filters");
    if (!is_absent(filters) && !json_is_array(filters))
        return malformed("filters", name);
    for (size_t i = 0; i < json_array_size(filters); i++)
        TRY(add_v2_codec(chunk, json_array_get(filters, i), "filters", name));
    const json_t *compressor = json_object_get(metadata, "compressor");
    return json_is_null(compressor) ? D0_OK : add_v2_codec(chunk, compressor, "compressor", name);
}

/* ---- Version 3 ---- */

/* A type, grid, key encoding or codec: a bare name, or an object with one. */
typedef struct extension {
    const char *name;
    const json_t *configuration;
} extension;

static d0_status parse_extension(extension *found, const json_t *value, const char *field,
                                 const char *name)
{
    found->name = json_string_value(json_is_object(value) ? json_object_get(value, "name") : value);
    found->configuration = json_object_get(value, "configuration");
    return found->name ? D0_OK : malformed(field, name);
}

static bool is_named(extension candidate, const char *name)
{
    return strcmp(candidate.name, name) == 0;
}

static bool may_be_ignored(const json_t *value)
{
    return json_is_false(json_object_get(value, "must_understand"));
}

static d0_status parse_v3_type(element *stored, const json_t *value, const char *name)
{
    extension type;
    TRY(parse_extension(&type, value, "data_type", name));
    for (int known = D0_BOOL; known <= D0_F64; known++) {
        *stored = (element){.type = (d0_type)known};
        if (is_named(type, d0io_stored_name(*stored)))
            return D0_OK;
    }
    for (int known = FLOAT16; known <= BFLOAT16; known++) {
        *stored = (element){.type = D0_F32, .encoding = (encoding)known};
        if (is_named(type, d0io_stored_name(*stored)))
            return D0_OK;
    }
    return FAIL(D0_ERR_FORMAT, "%s: its type '%.60s' is not supported; " TYPE_ADVICE, name,
                type.name);
}

static d0_status parse_endian(bool *big_endian, extension codec, size_t element_bytes,
                              const char *name)
{
    const json_t *endian = json_object_get(codec.configuration, "endian");
    *big_endian = element_bytes > 1 && text_is(endian, "big");
    if (!text_is(endian, "big") && !text_is(endian, "little") &&
        !(element_bytes == 1 && is_absent(endian)))
        return malformed("endian", name);
    return D0_OK;
}

static d0_status parse_transpose(level *target, int rank, extension codec, const char *name)
{
    d0_shape permutation;
    TRY(d0io_json_shape(&permutation, json_object_get(codec.configuration, "order"), "order",
                        name));
    if (permutation.rank != rank)
        return malformed("order", name);
    const level before = *target;
    bool seen[D0_MAX_RANK] = {false};
    for (int i = 0; i < rank; i++) {
        const int64_t from = permutation.dims[i];
        if (from >= rank || seen[from])
            return malformed("order", name);
        seen[from] = true;
        target->order[i] = before.order[from];
    }
    return D0_OK;
}

static d0_status parse_index(level *shard, const json_t *configuration, const char *name)
{
    const json_t *location = json_object_get(configuration, "index_location");
    shard->index.at_start = text_is(location, "start");
    if (location && !shard->index.at_start && !text_is(location, "end"))
        return malformed("index_location", name);

    const json_t *codecs = json_object_get(configuration, "index_codecs");
    if (json_array_size(codecs) == 0)
        return malformed("index_codecs", name);
    for (size_t i = 0; i < json_array_size(codecs); i++) {
        extension codec;
        TRY(parse_extension(&codec, json_array_get(codecs, i), "index_codecs", name));
        if (i == 0 && is_named(codec, "bytes"))
            TRY(parse_endian(&shard->index.big_endian, codec, sizeof(uint64_t), name));
        else if (i == 1 && is_named(codec, "crc32c"))
            shard->index.has_checksum = true;
        else
            return FAIL(D0_ERR_FORMAT,
                        "%s: the codec '%.60s' is not supported there in a shard's index", name,
                        codec.name);
    }
    return D0_OK;
}

/* Adds the level within the last one. */
static d0_status parse_sharding(layout *array, extension codec, const char *name)
{
    if (array->shard_levels == MAX_LEVELS - 1)
        return FAIL(D0_ERR_FORMAT, "%s: its shards nest deeper than the limit of %d", name,
                    MAX_LEVELS - 1);
    level *shard = &array->levels[array->shard_levels];
    level *inner = &array->levels[++array->shard_levels];
    *inner = *shard;
    TRY(parse_extents(inner, array, codec.configuration, "chunk_shape", name));
    for (int axis = 0; axis < array->shape.rank; axis++)
        if (shard->extent[axis] % inner->extent[axis] != 0)
            return FAIL(D0_ERR_FORMAT, "%s: its chunks do not divide its shards", name);
    return parse_index(shard, codec.configuration, name);
}

/* Fills in the last level. If that is a shard, `inner_codecs` gets the list for the new last. */
static d0_status parse_codecs(layout *array, const json_t *codecs, const json_t **inner_codecs,
                              const char *name)
{
    level *target = &array->levels[array->shard_levels];
    bool has_bytes = false;
    for (size_t i = 0; i < json_array_size(codecs); i++) {
        extension codec;
        byte_codec known = CODEC_ZSTD;
        TRY(parse_extension(&codec, json_array_get(codecs, i), "codecs", name));
        const bool makes_bytes = is_named(codec, "bytes") || is_named(codec, "sharding_indexed");
        const bool takes_bytes = !makes_bytes && !is_named(codec, "transpose");
        if (takes_bytes && !find_byte_codec(&known, codec.name)) {
            if (may_be_ignored(json_array_get(codecs, i)))
                continue;
            return unsupported_codec(codec.name, name);
        }
        if (takes_bytes != has_bytes)
            return FAIL(D0_ERR_FORMAT, "%s: its codec '%s' is out of order", name, codec.name);
        has_bytes |= makes_bytes;

        if (takes_bytes) {
            TRY(add_byte_codec(&target->codecs, codec.name, codec.configuration, name));
        } else if (!makes_bytes) {
            TRY(parse_transpose(target, stored_rank(array), codec, name));
        } else if (is_named(codec, "bytes")) {
            TRY(parse_endian(&array->element.big_endian, codec, d0io_stored_size(array->element),
                             name));
        } else {
            TRY(parse_sharding(array, codec, name));
            *inner_codecs = json_object_get(codec.configuration, "codecs");
        }
    }
    return has_bytes ? D0_OK : malformed("codecs", name);
}

static d0_status parse_grid(layout *array, const json_t *metadata, const char *name)
{
    extension grid, keys;
    TRY(parse_extension(&grid, json_object_get(metadata, "chunk_grid"), "chunk_grid", name));
    if (!is_named(grid, "regular"))
        return FAIL(D0_ERR_FORMAT, "%s: its chunk grid '%.60s' is not supported", name, grid.name);
    TRY(parse_extents(&array->levels[0], array, grid.configuration, "chunk_shape", name));

    const char *field = "chunk_key_encoding";
    TRY(parse_extension(&keys, json_object_get(metadata, field), field, name));
    array->key_prefixed = is_named(keys, "default");
    if (!array->key_prefixed && !is_named(keys, "v2"))
        return FAIL(D0_ERR_FORMAT, "%s: its chunk key encoding '%.60s' is not supported", name,
                    keys.name);
    array->separator = array->key_prefixed ? '/' : '.';
    return parse_separator(array, keys.configuration, "separator", name);
}

static d0_status refuse_other_extensions(const json_t *metadata, const char *name)
{
    static const char *const fields[] = {
        "zarr_format",          "node_type",  "shape",  "data_type",  "chunk_grid",
        "chunk_key_encoding",   "fill_value", "codecs", "attributes", "dimension_names",
        "storage_transformers",
    };
    json_t *object = (json_t *)metadata; /* Jansson's iterators lack a const form */
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        bool understood = may_be_ignored(json_object_iter_value(at));
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            understood |= strcmp(json_object_iter_key(at), fields[i]) == 0;
        if (!understood)
            return FAIL(D0_ERR_FORMAT, "%s: its metadata field '%.60s' is not supported", name,
                        json_object_iter_key(at));
    }
    const char *field = "storage_transformers";
    const json_t *transformers = json_object_get(metadata, field);
    if (!is_absent(transformers) && !json_is_array(transformers))
        return malformed(field, name);
    for (size_t i = 0; i < json_array_size(transformers); i++) {
        extension transformer;
        TRY(parse_extension(&transformer, json_array_get(transformers, i), field, name));
        if (!may_be_ignored(json_array_get(transformers, i)))
            return FAIL(D0_ERR_FORMAT, "%s: its storage transformer '%.60s' is not supported", name,
                        transformer.name);
    }
    return D0_OK;
}

static d0_status parse_v3(layout *array, const json_t *metadata, const char *name)
{
    if (!text_is(json_object_get(metadata, "node_type"), "array"))
        return malformed("node_type", name);
    element stored;
    TRY(refuse_other_extensions(metadata, name));
    TRY(parse_v3_type(&stored, json_object_get(metadata, "data_type"), name));
    TRY(parse_shape(array, stored, metadata, name));
    TRY(parse_grid(array, metadata, name));
    const json_t *codecs = json_object_get(metadata, "codecs");
    for (int depth = 0; depth <= array->shard_levels; depth++)
        TRY(parse_codecs(array, codecs, &codecs, name));
    return D0_OK;
}

d0_status d0io_zarr_parse_array(layout *array, const json_t *metadata, d0_format format,
                                const char *name)
{
    const int version = format == D0_FORMAT_ZARR2 ? 2 : 3;
    if (json_integer_value(json_object_get(metadata, "zarr_format")) != version)
        return FAIL(D0_ERR_FORMAT, "%s: its \"zarr_format\" is not %d", name, version);
    TRY(version == 2 ? parse_v2(array, metadata, name) : parse_v3(array, metadata, name));
    return check_limits(array, name);
}

/* ---- Writing ---- */

static json_t *shape_list(const layout *array, const int64_t *extents)
{
    return d0io_json_of_shape(d0_shape_of(stored_rank(array), extents));
}

static json_t *zero_of(d0_type type)
{
    if (type == D0_BOOL)
        return json_false();
    return type == D0_F32 || type == D0_F64 ? json_real(0) : json_integer(0);
}

static json_t *v2_metadata(const layout *array, int zstd_level)
{
    char descr[MAX_DESCR_BYTES];
    d0io_descr_of(descr, array->element.type);
    json_t *compressor = array->levels[0].codecs.count
                             ? json_pack("{ss si}", "id", "zstd", "level", zstd_level)
                             : json_null();
    return json_pack("{si so so ss so so ss sn ss#}", "zarr_format", 2, "shape",
                     shape_list(array, array->shape.dims), "chunks",
                     shape_list(array, array->levels[0].extent), "dtype", descr, "compressor",
                     compressor, "fill_value", zero_of(array->element.type), "order", "C",
                     "filters", "dimension_separator", &array->separator, 1);
}

static json_t *v3_metadata(const layout *array, int zstd_level)
{
    json_t *bytes = json_pack("{ss s{ss}}", "name", "bytes", "configuration", "endian",
                              array->element.big_endian ? "big" : "little");
    json_t *codecs = array->levels[0].codecs.count
                         ? json_pack("[o {ss s{si sb}}]", bytes, "name", "zstd", "configuration",
                                     "level", zstd_level, "checksum", true)
                         : json_pack("[o]", bytes);
    json_t *grid = json_pack("{ss s{so}}", "name", "regular", "configuration", "chunk_shape",
                             shape_list(array, array->levels[0].extent));
    json_t *keys = json_pack("{ss s{ss#}}", "name", "default", "configuration", "separator",
                             &array->separator, 1);
    return json_pack("{si ss so ss so so so so}", "zarr_format", 3, "node_type", "array", "shape",
                     shape_list(array, array->shape.dims), "data_type",
                     d0_type_name(array->element.type), "chunk_grid", grid, "chunk_key_encoding",
                     keys, "fill_value", zero_of(array->element.type), "codecs", codecs);
}

json_t *d0io_zarr_array_metadata(const layout *array, d0_format format, int zstd_level)
{
    return format == D0_FORMAT_ZARR2 ? v2_metadata(array, zstd_level)
                                     : v3_metadata(array, zstd_level);
}
