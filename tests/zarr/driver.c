/* Does what support.py asks, one request at a time.
 *
 * A request is a line of words between tabs; "put" is followed by its rows. The reply is a line
 * with the status and a size, and then so many bytes: the result, or the error message.
 *
 * Reading and "convert" go through the public interface. The other ways of writing call the format
 * itself, so that the test rather than the core chooses the ranges of rows. */
#include "faults.h"
#include "writer.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 16, MAX_WRITTEN = 8 };

static char *words[MAX_WORDS];
static int word_count;
static FILE *result;

static d0_file *file;
static d0_runtime *runtime;
static destination output;
static written_member written[MAX_WRITTEN], *written_list[MAX_WRITTEN];

static int64_t number(int word)
{
    return strtoll(words[word], NULL, 10);
}

/* Of exactly that size, so that the sanitizers see an overrun; and not zeros. */
static char *allocate(size_t bytes)
{
    char *data = malloc(bytes ? bytes : 1);
    if (!data)
        abort();
    return memset(data, 0xa5, bytes);
}

static d0_status reply_with(d0_status status, char *data, size_t bytes)
{
    if (!status)
        fwrite(data, 1, bytes, result);
    free(data);
    return status;
}

static size_t bytes_of_rows(d0_type type, d0_shape shape, int64_t rows)
{
    return (size_t)(rows * row_elements(shape)) * d0_type_size(type);
}

/* ---- Reading ---- */

/* PATH */
static d0_status open_file(void)
{
    d0_file_close(&file);
    TRY(d0_file_open(&file, words[1]));
    fputs(d0_format_name(d0_file_format(file)), result);
    for (int64_t i = 0; i < d0_file_member_count(file); i++)
        fprintf(result, "\t%s", d0_file_member_key(file, i));
    return D0_OK;
}

static d0_status list_attributes(void)
{
    for (int64_t i = 0; i < d0_file_metadata_count(file); i++) {
        const char *key = d0_file_metadata_key(file, i);
        fprintf(result, "%s\t%s\t", key, d0_file_metadata(file, key));
    }
    return D0_OK;
}

/* KEY */
static d0_status describe(void)
{
    d0_member_info info = D0_INIT(d0_member_info);
    TRY(d0_file_describe(&info, file, words[1]));
    fprintf(result, "%s\t%s\t%s", d0_type_name(info.type), info.stored_type, info.layout);
    for (int axis = 0; axis < info.shape.rank; axis++)
        fprintf(result, "\t%" PRId64, info.shape.dims[axis]);
    return D0_OK;
}

/* KEY FIRST ROWS */
static d0_status read_rows(void)
{
    d0_member_info info = D0_INIT(d0_member_info);
    TRY(d0_file_describe(&info, file, words[1]));
    const size_t bytes = bytes_of_rows(info.type, info.shape, number(3));
    char *data = allocate(bytes);
    return reply_with(d0_file_read_rows(file, words[1], number(2), number(3), data, bytes), data,
                      bytes);
}

/* ---- Writing ---- */

static d0_status discard(void)
{
    if (!output.path)
        return D0_OK;
    d0io_zarr_writer.release(&output);
    for (int64_t i = 0; i < output.member_count; i++)
        free((char *)written[i].key);
    d0io_pool_free(&output.pool);
    json_decref(output.metadata);
    free((char *)output.path);
    output = (destination){0};
    return D0_OK;
}

/* From the words VERSION COMPRESSED CHUNK_ROWS SYNC, which follow the path. */
static d0_save_options save_options(void)
{
    d0_save_options options = D0_INIT(d0_save_options);
    options.format = number(2) == 2 ? D0_FORMAT_ZARR2 : D0_FORMAT_ZARR3;
    options.compression = number(3) ? D0_COMPRESSION_DEFAULT : D0_COMPRESSION_NONE;
    options.chunk_rows = number(4);
    options.sync = number(5);
    return options;
}

/* PATH OPTIONS... */
static d0_status begin(void)
{
    discard();
    output = (destination){.path = strdup(words[1]),
                           .options = save_options(),
                           .pool = d0io_pool_create(),
                           .metadata = json_object(),
                           .members = written_list};
    return d0io_zarr_writer.open(&output);
}

/* KEY VALUE */
static d0_status set_attribute(void)
{
    return json_object_set_new(output.metadata, words[1], json_string(words[2])) ? D0_ERR_MEMORY
                                                                                 : D0_OK;
}

/* KEY TYPE IN_ORDER EXTENT... */
static d0_status add(void)
{
    written_member *added = &written[output.member_count];
    *added = (written_member){.key = words[1][0] ? words[1] : NULL, .in_order = number(3)};
    for (int type = D0_BOOL; type <= D0_F64; type++)
        if (strcmp(words[2], d0_type_name((d0_type)type)) == 0)
            added->type = (d0_type)type;
    for (int word = 4; word < word_count; word++)
        added->shape.dims[added->shape.rank++] = number(word);
    added->rows = row_count(added->shape);
    TRY(d0io_zarr_writer.add(&output, added));
    added->key = added->key ? strdup(added->key) : NULL;
    written_list[output.member_count++] = added;
    return D0_OK;
}

/* MEMBER FIRST ROWS */
static d0_status put_or_get(void)
{
    written_member *chosen = &written[number(1)];
    const size_t bytes = bytes_of_rows(chosen->type, chosen->shape, number(3));
    char *data = allocate(bytes);
    if (strcmp(words[0], "get") == 0)
        return reply_with(d0io_zarr_writer.read(&output, chosen, number(2), number(3), data), data,
                          bytes);
    if (fread(data, 1, bytes, stdin) != bytes)
        abort();
    return reply_with(d0io_zarr_writer.write(&output, chosen, number(2), number(3), data), data, 0);
}

static d0_status commit(void)
{
    d0_status status = d0io_zarr_writer.finish(&output);
    if (!status)
        status = d0io_zarr_writer.commit(&output);
    discard();
    return status;
}

/* ---- Through devices ---- */

/* DEVICES MEMORY_LIMIT */
static d0_status open_runtime(void)
{
    d0_runtime_close(&runtime);
    d0_options options = D0_INIT(d0_options);
    options.devices = words[1];
    options.memory_limit = (uint64_t)number(2);
    return d0_runtime_open(&runtime, &options);
}

static d0_status copy_into_member(d0_writer *writer, d0_array *source)
{
    d0_array *target = NULL;
    TRY(d0_writer_create(&target, writer, NULL, runtime, d0_array_type(source),
                         d0_array_shape(source)));
    d0_status status = d0_array_copy(target, source);
    d0_array_free(&target);
    return status;
}

/* PATH OPTIONS... STREAM CREATE: the open file's only member goes to PATH. */
static d0_status convert(void)
{
    const d0_save_options saving = save_options();
    d0_load_options loading = D0_INIT(d0_load_options);
    loading.stream = number(6);
    d0_array *source = NULL;
    d0_writer *writer = NULL;
    TRY(d0_file_load(&source, runtime, file, NULL, D0_SPLIT, &loading));
    d0_status status = d0_writer_open(&writer, words[1], &saving);
    if (!status)
        status = number(7) ? copy_into_member(writer, source) : d0_writer_add(writer, NULL, source);
    if (!status)
        status = d0_writer_commit(&writer);
    d0_writer_discard(&writer);
    d0_array_free(&source);
    return status;
}

/* ---- Faults ---- */

/* COUNTDOWN KILLS LACKS_EXCHANGE: gives what was left of the last countdown. */
static d0_status set_faults(void)
{
    fprintf(result, "%ld", atomic_exchange(&faults.countdown, number(1)));
    faults.kills = number(2);
    faults.lacks_exchange = number(3);
    return D0_OK;
}

static d0_status count_files_read(void)
{
    fprintf(result, "%ld", atomic_exchange(&faults.files_read, 0));
    return D0_OK;
}

static d0_status obey(char *line)
{
    static const struct {
        const char *word;
        d0_status (*run)(void);
    } requests[] = {
        {"open", open_file},
        {"attributes", list_attributes},
        {"describe", describe},
        {"read", read_rows},
        {"begin", begin},
        {"set", set_attribute},
        {"add", add},
        {"put", put_or_get},
        {"get", put_or_get},
        {"commit", commit},
        {"discard", discard},
        {"runtime", open_runtime},
        {"convert", convert},
        {"faults", set_faults},
        {"files", count_files_read},
    };
    line[strcspn(line, "\n")] = '\0';
    for (word_count = 0; line && word_count < MAX_WORDS; word_count++)
        words[word_count] = strsep(&line, "\t");
    for (size_t i = 0; word_count && i < COUNT_OF(requests); i++)
        if (strcmp(words[0], requests[i].word) == 0)
            return requests[i].run();
    abort();
}

int main(int argc, char **argv)
{
    setlocale(LC_ALL, "");
    faults.log = argc > 1 ? argv[1] : NULL;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        char *reply = NULL;
        size_t bytes = 0;
        result = open_memstream(&reply, &bytes);
        const d0_status status = obey(line);
        if (status)
            fputs(d0_error_message(), result);
        fclose(result);
        printf("%s %zu\n", d0_status_name(status), bytes);
        fwrite(reply, 1, bytes, stdout);
        fflush(stdout);
        free(reply);
    }
    free(line);
    discard();
    d0_file_close(&file);
    d0_runtime_close(&runtime);
    return 0;
}
