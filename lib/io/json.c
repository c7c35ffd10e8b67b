#include "json.h"

#include <inttypes.h>
#include <locale.h>

/* For this thread alone. Gives the locale to return to, or 0 without memory. */
static locale_t enter_c_locale(void)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? uselocale(plain) : plain;
}

static void leave_c_locale(locale_t before)
{
    freelocale(uselocale(before));
}

json_t *d0io_json_load(const char *text, size_t bytes, size_t flags, json_error_t *error)
{
    locale_t before = enter_c_locale();
    if (!before)
        return NULL;
    json_t *value = json_loadb(text, bytes, flags, error);
    leave_c_locale(before);
    return value;
}

char *d0io_json_dump(const json_t *value, size_t flags)
{
    locale_t before = enter_c_locale();
    if (!before)
        return NULL;
    char *text = json_dumps(value, flags);
    leave_c_locale(before);
    return text;
}

d0_status d0io_json_check_size(uint64_t bytes, const char *name)
{
    if (bytes > MAX_JSON_BYTES)
        return FAIL(D0_ERR_FORMAT, "%s: its JSON header claims %" PRIu64 " bytes; the limit is %d",
                    name, bytes, MAX_JSON_BYTES);
    return D0_OK;
}

/* Jansson's own limit is deep enough to overflow a small stack. */
static bool nests_too_deeply(const char *text, size_t bytes)
{
    int depth = 0;
    bool in_string = false;
    for (size_t i = 0; i < bytes && depth <= MAX_JSON_DEPTH; i++) {
        if (in_string && text[i] == '\\')
            i++;
        else if (text[i] == '"')
            in_string = !in_string;
        else if (!in_string)
            depth += (text[i] == '{' || text[i] == '[') - (text[i] == '}' || text[i] == ']');
    }
    return depth > MAX_JSON_DEPTH;
}

d0_status d0io_json_parse(json_t **object, const char *text, size_t bytes, const char *name)
{
    *object = NULL;
    TRY(d0io_json_check_size(bytes, name));
    if (nests_too_deeply(text, bytes))
        return FAIL(D0_ERR_FORMAT, "%s: its JSON nests deeper than the limit of %d", name,
                    MAX_JSON_DEPTH);
    json_error_t error = {0};
    json_t *root = d0io_json_load(text, bytes, JSON_REJECT_DUPLICATES, &error);
    if (!root && (!error.text[0] || json_error_code(&error) == json_error_out_of_memory))
        return FAIL_MEMORY(name);
    if (!root)
        return FAIL(D0_ERR_FORMAT, "%s: damaged JSON at byte %d: %s", name, error.position,
                    error.text);
    if (!json_is_object(root)) {
        json_decref(root);
        return FAIL(D0_ERR_FORMAT, "%s: its JSON is not an object", name);
    }
    *object = root;
    return D0_OK;
}

d0_status d0io_json_shape(d0_shape *shape, const json_t *value, const char *what, const char *name)
{
    *shape = (d0_shape){.rank = 0};
    if (!json_is_array(value))
        return FAIL(D0_ERR_FORMAT, "%s: its \"%s\" is missing or is not a list", name, what);
    for (size_t axis = 0; axis < json_array_size(value); axis++) {
        const json_t *extent = json_array_get(value, axis);
        if (!json_is_integer(extent) || json_integer_value(extent) < 0)
            return FAIL(D0_ERR_FORMAT, "%s: its \"%s\" has an entry that is negative or no integer",
                        name, what);
        TRY(d0io_shape_append(shape, json_integer_value(extent), name));
    }
    return D0_OK;
}

json_t *d0io_json_of_shape(d0_shape shape)
{
    json_t *list = json_array();
    for (int axis = 0; axis < shape.rank; axis++) {
        if (json_array_append_new(list, json_integer(shape.dims[axis])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}
