#include "checkpoint_reader.h"

#include <math.h>

typedef struct listed_key {
    const char *key;
    bool was_read;
} listed_key;

/* Leaves room to count on without overflow. */
static const int64_t greatest_count = INT64_MAX / 2;

/* ---- Keys ---- */

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const listed_key *)a)->key, ((const listed_key *)b)->key);
}

d0_status d0n_reader_open(checkpoint_reader *reader, const char *path)
{
    *reader = (checkpoint_reader){0};
    TRY(d0_file_open(&reader->file, path));
    const size_t count = (size_t)d0_file_member_count(reader->file);
    reader->keys = calloc(count + 1, sizeof *reader->keys);
    if (!reader->keys)
        return FAIL_HOST_MEMORY();
    reader->key_count = count;
    for (size_t i = 0; i < count; i++)
        reader->keys[i].key = d0_file_member_key(reader->file, (int64_t)i);
    qsort(reader->keys, count, sizeof *reader->keys, compare_keys);
    return D0_OK;
}

void d0n_reader_close(checkpoint_reader *reader)
{
    d0_file_close(&reader->file);
    free(reader->keys);
    *reader = (checkpoint_reader){0};
}

static listed_key *find(const checkpoint_reader *reader, const char *key)
{
    return bsearch(&(listed_key){.key = key}, reader->keys, reader->key_count, sizeof *reader->keys,
                   compare_keys);
}

bool d0n_reader_has(const checkpoint_reader *reader, const char *key)
{
    return find(reader, key) != NULL;
}

d0_status d0n_reader_check_rest(const checkpoint_reader *reader, bool of_moments, const char *whose)
{
    for (size_t i = 0; i < reader->key_count; i++) {
        const char *key = reader->keys[i].key;
        const bool counts =
            of_moments ? starts_with(key, MOMENT_PREFIX) : !starts_with(key, RESERVED_PREFIX);
        if (counts && !reader->keys[i].was_read)
            return FAIL(D0_ERR_ARGUMENT, "it has a tensor \"%s\", which the %s lacks", key, whose);
    }
    return D0_OK;
}

static d0_status refuse_missing(const char *key)
{
    return FAIL(D0_ERR_ARGUMENT, "it lacks the tensor \"%s\"", key);
}

/* Checks the member's shape, and notes it as read. */
static d0_status take(d0_member_info *info, checkpoint_reader *reader, const char *key,
                      d0_shape shape)
{
    listed_key *listed = find(reader, key);
    if (!listed)
        return refuse_missing(key);
    listed->was_read = true;
    *info = D0_INIT(d0_member_info);
    TRY(d0_file_describe(info, reader->file, key));
    if (!d0a_shapes_equal(info->shape, shape))
        return FAIL(D0_ERR_SHAPE, "its \"%s\" has the shape %s, where %s is needed", key,
                    d0a_shape_text(info->shape).chars, d0a_shape_text(shape).chars);
    return D0_OK;
}

static d0_status refuse_type(const d0_member_info *info, const char *key, const char *needed)
{
    return FAIL(D0_ERR_FORMAT, "its \"%s\" is of %s, where %s is needed", key, info->stored_type,
                needed);
}

static d0_status refuse_value(const char *key, double value)
{
    return FAIL(D0_ERR_FORMAT, "it is damaged: \"%s\" cannot be %g", key, value);
}

static d0_status refuse_disagreement(const char *first, const char *second)
{
    return FAIL(D0_ERR_ARGUMENT, "its \"%s\" and \"%s\" differ, but the model ties them", first,
                second);
}

static d0_status read_member(void *data, checkpoint_reader *reader, const char *key,
                             const d0_member_info *info)
{
    return d0_file_read_rows(reader->file, key, 0, row_count(info->shape), data,
                             (size_t)element_count(info->shape) * d0_type_size(info->type));
}

/* ---- Single numbers ---- */

static d0_status check_count(int64_t count, const char *key)
{
    return count >= 0 && count <= greatest_count ? D0_OK : refuse_value(key, (double)count);
}

static d0_status read_field(void *place, checkpoint_reader *reader, const record_field *field)
{
    d0_member_info info;
    TRY(take(&info, reader, field->key, D0_SCALAR));
    if (info.type != field->type)
        return refuse_type(&info, field->key, d0_type_name(field->type));
    TRY(read_member(place, reader, field->key, &info));
    if (field->is_signed)
        return D0_OK;
    if (field->type == D0_I64)
        return check_count(*(int64_t *)place, field->key);
    const double setting = *(double *)place;
    return d0n_is_usable_setting(setting) ? D0_OK : refuse_value(field->key, setting);
}

d0_status d0n_reader_record(run_record *record, checkpoint_reader *reader, unsigned parts)
{
    for (const record_field *field = d0n_record_fields; field->key; field++)
        if (field->part & parts)
            TRY(read_field((char *)record + field->offset, reader, field));
    return D0_OK;
}

/* It may be a float, since people convert all of a state_dict alike. */
static d0_status read_counter(int64_t *count, checkpoint_reader *reader, const char *key)
{
    d0_member_info info;
    union {
        int64_t whole;
        float narrow;
        double wide;
    } stored = {0};
    TRY(take(&info, reader, key, D0_SCALAR));
    if (info.type != D0_I64 && info.type != D0_F32 && info.type != D0_F64)
        return refuse_type(&info, key, "int64");
    TRY(read_member(&stored, reader, key, &info));
    if (info.type != D0_I64) {
        const double value = info.type == D0_F32 ? stored.narrow : stored.wide;
        if (!(value >= 0 && value < (double)greatest_count && value == floor(value)))
            return refuse_value(key, value);
        stored.whole = (int64_t)value;
    }
    *count = stored.whole;
    return check_count(*count, key);
}

static d0_status count_by_keys(int64_t *count, checkpoint_reader *reader, char *const *keys,
                               const tensor *of)
{
    const char *first = NULL;
    *count = 0;
    for (int i = 0; i < of->name_count; i++) {
        int64_t stored = 0;
        if (!d0n_reader_has(reader, keys[i]))
            continue;
        TRY(read_counter(&stored, reader, keys[i]));
        if (first && stored != *count)
            return refuse_disagreement(first, keys[i]);
        first = keys[i];
        *count = stored;
    }
    return D0_OK;
}

/* ---- Tensors of floats ---- */

static d0_status read_narrowed(float *values, checkpoint_reader *reader, const char *key,
                               const d0_member_info *info)
{
    const int64_t count = element_count(info->shape);
    double *wide = calloc((size_t)count, sizeof *wide);
    const d0_status status = wide ? read_member(wide, reader, key, info) : FAIL_HOST_MEMORY();
    for (int64_t i = 0; !status && i < count; i++)
        values[i] = (float)wide[i];
    free(wide);
    return status;
}

static d0_status read_floats(float *values, checkpoint_reader *reader, const char *key,
                             const tensor *of, const moment *kept)
{
    d0_member_info info;
    TRY(take(&info, reader, key, of->spec.shape));
    if (info.type != D0_F32 && info.type != D0_F64)
        return refuse_type(&info, key, "a floating-point type");
    TRY(info.type == D0_F32 ? read_member(values, reader, key, &info)
                            : read_narrowed(values, reader, key, &info));
    TRY(d0n_check_finite(values, of->elements, key));
    for (int64_t i = 0; kept && kept->is_square && i < of->elements; i++)
        if (values[i] < 0)
            return refuse_value(key, values[i]);
    return D0_OK;
}

static bool are_equal(const float *a, const float *b, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

/* `spare` holds the values by later names, to compare them. */
static d0_status read_by_keys(float *values, float *spare, checkpoint_reader *reader,
                              char *const *keys, const tensor *of, const moment *kept)
{
    const char *first = NULL;
    for (int i = 0; i < of->name_count; i++) {
        if (!d0n_reader_has(reader, keys[i]))
            continue;
        TRY(read_floats(first ? spare : values, reader, keys[i], of, kept));
        if (!first)
            first = keys[i];
        else if (!are_equal(values, spare, of->elements))
            return refuse_disagreement(first, keys[i]);
    }
    return first ? D0_OK : refuse_missing(keys[0]);
}

d0_status d0n_reader_tensor(void *values, checkpoint_reader *reader, const listed_tensor *listed,
                            const moment *kept)
{
    const tensor *of = listed->of;
    float *spare = malloc(tensor_bytes(of));
    char **keys = calloc((size_t)of->name_count, sizeof *keys);
    d0_status status = spare && keys ? D0_OK : FAIL_HOST_MEMORY();
    for (int i = 0; !status && i < of->name_count; i++) {
        keys[i] = d0n_tensor_key(listed, i, kept);
        status = keys[i] ? D0_OK : FAIL_HOST_MEMORY();
    }
    if (!status)
        status = of->spec.role == COUNTER ? count_by_keys(values, reader, keys, of)
                                          : read_by_keys(values, spare, reader, keys, of, kept);
    for (int i = 0; keys && i < of->name_count; i++)
        free(keys[i]);
    free(keys);
    free(spare);
    return status;
}
