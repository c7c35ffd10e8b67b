/* Drives libdim0-io for the Python tests, many files in one process.
 *
 *   probe read HOW FILE...       prints what each holds, as records that io_support.py parses
 *   probe copy HOW (FROM TO)...  HOW is add, create, or kill, which dies while it writes
 *
 * Reading goes by HOW: whole; windows=ROWS, at three advancing positions, twice; backwards=ROWS;
 * load, shared or stream, through an array; drain, which streams and prints no values. */
#include <dim0/extend.h>
#include <dim0/io.h>

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct request {
    const char *how;
    int64_t window;
    d0_runtime *runtime;
} request;

typedef struct rows_of {
    d0_file *file;
    const char *key;
    int64_t rows;
    size_t row_bytes;
    char *values;
} rows_of;

static void put_bytes(const char *tag, const void *data, size_t bytes)
{
    printf("%s %zu\n", tag, bytes);
    fwrite(data, 1, bytes, stdout);
}

static void put(const char *tag, const char *text)
{
    put_bytes(tag, text, strlen(text));
}

static void put_outcome(d0_status status)
{
    if (status) {
        put("status", d0_status_name(status));
        put("message", d0_error_message());
    }
}

/* A number from one of Linux's reports on this process. */
static void put_measure(const char *report, const char *label, const char *tag)
{
    FILE *lines = fopen(report, "r");
    if (!lines)
        return;
    for (char line[256]; fgets(line, sizeof line, lines);)
        if (strncmp(line, label, strlen(label)) == 0)
            put(tag, line + strlen(label));
    fclose(lines);
}

static bool is(const request *asked, const char *how)
{
    return strncmp(asked->how, how, strlen(how)) == 0;
}

static d0_status need_runtime(request *asked)
{
    return asked->runtime ? D0_OK : d0_runtime_open(&asked->runtime, NULL);
}

/* ---- Reading ---- */

/* Of first..first+rows, what lies before `end`. */
static d0_status read_part(const rows_of *member, int64_t first, int64_t rows, int64_t end)
{
    if (first >= end)
        return D0_OK;
    rows = rows < end - first ? rows : end - first;
    return d0_file_read_rows(member->file, member->key, first, rows,
                             member->values + (size_t)first * member->row_bytes,
                             (size_t)rows * member->row_bytes);
}

static d0_status read_windows(const rows_of *member, int64_t window)
{
    enum { POSITIONS = 3 };
    d0_status status = D0_OK;
    for (int64_t done = 0; !status && done <= member->rows / POSITIONS; done += window)
        for (int i = POSITIONS - 1; !status && i >= 0; i--)
            status = read_part(member, member->rows * i / POSITIONS + done, window,
                               member->rows * (i + 1) / POSITIONS);
    return status;
}

static d0_status read_backwards(const rows_of *member, int64_t window)
{
    d0_status status = D0_OK;
    for (int64_t first = member->rows / window * window; !status && first >= 0; first -= window)
        status = read_part(member, first, window, member->rows);
    return status;
}

static d0_status drop_rows(void *context, int64_t first_row, int64_t rows, const void *data)
{
    (void)context, (void)first_row, (void)rows, (void)data;
    return D0_OK;
}

static d0_status read_through_array(request *asked, const rows_of *member)
{
    d0_array *array = NULL;
    d0_event *drained = NULL;
    d0_load_options options = D0_INIT(d0_load_options);
    options.stream = is(asked, "stream") || is(asked, "drain");
    d0_status status = need_runtime(asked);
    if (!status)
        status = d0_file_load(&array, asked->runtime, member->file, member->key,
                              is(asked, "shared") ? D0_SHARED : D0_SPLIT, &options);
    if (!status && member->values)
        status = d0_array_read(array, member->values, (size_t)d0_array_bytes(array));
    else if (!status)
        status = d0_array_to_sink(&drained, array, drop_rows, NULL);
    if (drained)
        status = d0_event_wait(drained, D0_FOREVER);
    d0_event_free(&drained);
    d0_array_free(&array);
    return status;
}

static d0_status read_values(request *asked, const rows_of *member)
{
    if (is(asked, "whole"))
        return read_part(member, 0, member->rows, member->rows);
    if (is(asked, "backwards"))
        return read_backwards(member, asked->window);
    if (!is(asked, "windows"))
        return read_through_array(asked, member);
    d0_status status = read_windows(member, asked->window);
    memset(member->values, 0x55, (size_t)member->rows * member->row_bytes);
    return status ? status : read_windows(member, asked->window);
}

static d0_status print_member(request *asked, d0_file *file, const char *key)
{
    d0_member_info info = D0_INIT(d0_member_info);
    d0_status status = d0_file_describe(&info, file, key);
    if (status)
        return status;
    rows_of member = {file, key, info.shape.rank ? info.shape.dims[0] : 1, d0_type_size(info.type),
                      NULL};
    char shape[256] = "";
    for (int axis = 0; axis < info.shape.rank; axis++) {
        snprintf(shape + strlen(shape), 32, "%" PRId64 " ", info.shape.dims[axis]);
        member.row_bytes *= axis ? (size_t)info.shape.dims[axis] : 1;
    }
    put("type", d0_type_name(info.type));
    put("stored_type", info.stored_type);
    put("layout", info.layout);
    put("shape", shape);
    if (is(asked, "drain"))
        return read_through_array(asked, &member);

    size_t bytes = (size_t)member.rows * member.row_bytes;
    member.values = malloc(bytes ? bytes : 1);
    status = member.values ? read_values(asked, &member) : d0_error_set(D0_ERR_MEMORY, "probe");
    if (!status)
        put_bytes("values", member.values, bytes);
    free(member.values);
    return status;
}

static void print_file(request *asked, const char *path)
{
    d0_file *file = NULL;
    put("file", path);
    put_outcome(d0_file_open(&file, path));
    put("format", d0_format_name(d0_file_format(file)));
    for (int64_t i = 0; i < d0_file_metadata_count(file); i++) {
        put("metadata_key", d0_file_metadata_key(file, i));
        put("metadata_value", d0_file_metadata(file, d0_file_metadata_key(file, i)));
    }
    for (int64_t i = 0; i < d0_file_member_count(file); i++) {
        put("member", d0_file_member_key(file, i));
        put_outcome(print_member(asked, file, d0_file_member_key(file, i)));
    }
    d0_file_close(&file);
    put_measure("/proc/self/io", "rchar:", "bytes_read");
    put_measure("/proc/self/io", "syscr:", "read_calls");
    put_measure("/proc/self/status", "VmHWM:", "peak_kib");
}

/* ---- Copying ---- */

static d0_status die(void *context, int64_t rows)
{
    (void)context, (void)rows;
    raise(SIGKILL);
    return D0_OK;
}

static d0_status copy_members(request *asked, d0_writer *writer, d0_file *file, d0_array **arrays)
{
    int64_t count = d0_file_member_count(file);
    d0_array **created = arrays + count;
    d0_status status = D0_OK;
    for (int64_t i = 0; !status && i < count; i++) {
        const char *key = d0_file_member_key(file, i);
        status = d0_file_load(&arrays[i], asked->runtime, file, key, D0_SPLIT, NULL);
        if (!status && is(asked, "create"))
            status = d0_writer_create(&created[i], writer, key, asked->runtime,
                                      d0_array_type(arrays[i]), d0_array_shape(arrays[i]));
        else if (!status)
            status = d0_writer_add(writer, key, arrays[i]);
    }
    for (int64_t i = count - 1; !status && i >= 0 && created[i]; i--)
        status = d0_array_copy(created[i], arrays[i]);
    for (int64_t i = 0; i < 2 * count; i++)
        d0_array_free(&arrays[i]);
    return status;
}

static d0_status copy_file(request *asked, const char *from, const char *to)
{
    d0_file *file = NULL;
    d0_writer *writer = NULL;
    d0_save_options options = D0_INIT(d0_save_options);
    options.progress = is(asked, "kill") ? die : NULL;
    d0_status status = d0_writer_open(&writer, to, &options);
    if (!status)
        status = d0_file_open(&file, from);
    if (!status)
        status = need_runtime(asked);
    for (int64_t i = 0; !status && i < d0_file_metadata_count(file); i++) {
        const char *key = d0_file_metadata_key(file, i);
        status = d0_writer_set_metadata(writer, key, d0_file_metadata(file, key));
    }
    d0_array **arrays = calloc(2 * (size_t)d0_file_member_count(file) + 1, sizeof(d0_array *));
    if (!status)
        status = arrays ? copy_members(asked, writer, file, arrays) : D0_ERR_MEMORY;
    free(arrays);
    d0_file_close(&file);
    if (!status)
        status = d0_writer_commit(&writer);
    d0_writer_discard(&writer);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    const char *window = strchr(argv[2], '=');
    request asked = {argv[2], window ? strtoll(window + 1, NULL, 10) : 1, NULL};
    d0_status status = D0_OK;
    if (strcmp(argv[1], "read") == 0)
        for (int i = 3; i < argc; i++)
            print_file(&asked, argv[i]);
    else
        for (int i = 3; !status && i + 1 < argc; i += 2)
            status = copy_file(&asked, argv[i], argv[i + 1]);
    if (status)
        fprintf(stderr, "%s: %s\n", d0_status_name(status), d0_error_message());
    /* Every failure has been reported where it was met. */
    d0_runtime_close(&asked.runtime);
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
