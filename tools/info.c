/* `dim0 info`: what a file holds, from its headers alone. */
#include "command.h"
#include "common/operand.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct member {
    const char *key;
    const char *refusal; /* NULL if it can be read; lasts until the next call that fails */
    d0_member_info info;
} member;

/* The members from `first` to before `end`. */
typedef struct listing {
    d0_file *file;
    int64_t first, end;
} listing;

static member describe(d0_file *file, int64_t index)
{
    member result = {.key = d0_file_member_key(file, index), .info = D0_INIT(d0_member_info)};
    if (d0_file_describe(&result.info, file, result.key))
        result.refusal = d0_error_message();
    return result;
}

static void print_shape(d0_shape shape)
{
    putchar('[');
    for (int axis = 0; axis < shape.rank; axis++)
        printf("%s%" PRId64, axis ? ", " : "", shape.dims[axis]);
    putchar(']');
}

/* ---- Text ---- */

static void print_field(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_escaped(stdout, text, false);
    fputs(after, stdout);
}

static void print_member(member shown)
{
    print_field("  ", shown.key, *shown.key ? ": " : "");
    if (shown.refusal) {
        print_field("unreadable: ", shown.refusal, "\n");
        return;
    }
    const char *type = d0_type_name(shown.info.type);
    print_field("", shown.info.stored_type, " ");
    print_shape(shown.info.shape);
    if (strcmp(type, shown.info.stored_type) != 0)
        printf(", loaded as %s", type);
    print_field(*shown.info.layout ? "; " : "", shown.info.layout, "\n");
}

static void print_text(listing all)
{
    printf("format: %s\nmembers:\n", d0_format_name(d0_file_format(all.file)));
    for (int64_t i = all.first; i < all.end; i++)
        print_member(describe(all.file, i));
    for (int64_t i = 0; i < d0_file_metadata_count(all.file); i++) {
        const char *key = d0_file_metadata_key(all.file, i);
        print_field(i ? "  " : "metadata:\n  ", key, ": ");
        print_field("", d0_file_metadata(all.file, key), "\n");
    }
}

/* ---- JSON ---- */

static void print_json_member(member shown)
{
    print_json_string("{\"key\": ", shown.key);
    if (shown.refusal) {
        print_json_string(", \"error\": ", shown.refusal);
    } else {
        print_json_string(", \"type\": ", d0_type_name(shown.info.type));
        print_json_string(", \"stored_type\": ", shown.info.stored_type);
        fputs(", \"shape\": ", stdout);
        print_shape(shown.info.shape);
        print_json_string(", \"layout\": ", shown.info.layout);
    }
    putchar('}');
}

static void print_json(listing all)
{
    print_json_string("{\n  \"format\": ", d0_format_name(d0_file_format(all.file)));
    fputs(",\n  \"members\": [", stdout);
    for (int64_t i = all.first; i < all.end; i++) {
        fputs(i > all.first ? ",\n    " : "\n    ", stdout);
        print_json_member(describe(all.file, i));
    }
    fputs("\n  ],\n  \"metadata\": {", stdout);
    int64_t count = d0_file_metadata_count(all.file);
    for (int64_t i = 0; i < count; i++) {
        const char *key = d0_file_metadata_key(all.file, i);
        print_json_string(i ? ",\n    " : "\n    ", key);
        print_json_string(": ", d0_file_metadata(all.file, key));
    }
    fputs(count ? "\n  }\n}\n" : "}\n}\n", stdout);
}

/* ---- The command ---- */

static d0_status open_listing(listing *all, operand named)
{
    d0_status status = d0_file_open(&all->file, named.path);
    if (status)
        return status;
    all->end = d0_file_member_count(all->file);
    if (!named.key)
        return D0_OK;
    for (; all->first < all->end; all->first++) {
        if (strcmp(d0_file_member_key(all->file, all->first), named.key) == 0) {
            all->end = all->first + 1;
            return D0_OK;
        }
    }
    /* The library's refusal lists the keys that there are. */
    return d0_file_describe(&D0_INIT(d0_member_info), all->file, named.key);
}

int info_command(int count, char **words)
{
    char *file = NULL;
    bool json = false, options_ended = false;
    for (int i = 0; i < count; i++) {
        bool is_option = !options_ended && strncmp(words[i], "--", 2) == 0;
        if (is_option && strcmp(words[i], "--json") == 0)
            json = true;
        else if (is_option && strcmp(words[i], "--") == 0)
            options_ended = true;
        else if (is_option)
            return usage_error("unknown option '%s'", words[i]);
        else if (file)
            return usage_error("info takes one file, not '%s' too", words[i]);
        else
            file = words[i];
    }
    if (!file)
        return usage_error("the file is missing");

    listing all = {.file = NULL};
    d0_status status = open_listing(&all, input_operand(file));
    if (!status)
        (json ? print_json : print_text)(all);
    d0_file_close(&all.file);
    return report(status);
}
