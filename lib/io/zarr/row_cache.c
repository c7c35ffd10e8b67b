#include "row_cache.h"

#include <string.h>

typedef struct request {
    row_cache *cache;
    crew *workers;
    const chunk_set *set;
    position *reader;
    int64_t grain;
    bool reads_ahead;
} request;

static bool holds(const position *reader, const chunk_set *set, int64_t row)
{
    return reader->set == set && reader->held.first <= row && row < end_of(reader->held);
}

static bool is_active(const row_cache *cache, const position *reader)
{
    return reader->set && reader->next_row < reader->set->layout.shape.dims[0] &&
           cache->requests - reader->last_request < MAX_POSITIONS;
}

/* There is always one that is not active; that with the most memory saves an allocation. */
static position *take_idle_position(row_cache *cache)
{
    position *best = NULL;
    for (position *each = cache->positions; each < cache->positions + MAX_POSITIONS; each++)
        if (!is_active(cache, each) && (!best || each->rows.capacity > best->rows.capacity))
            best = each;
    best = best ? best : cache->positions;
    best->held.rows = 0;
    return best;
}

static position *find_position(row_cache *cache, const chunk_set *set, int64_t row, bool *continues)
{
    position *holder = NULL;
    for (position *each = cache->positions; each < cache->positions + MAX_POSITIONS; each++) {
        *continues = each->set == set && each->next_row == row;
        if (*continues)
            return each;
        if (holds(each, set, row))
            holder = each;
    }
    return holder ? holder : take_idle_position(cache);
}

/* ---- Memory. Active positions have equal shares; one may keep more until another needs it. ----
 */

static int64_t share_bytes(const request *call)
{
    int64_t active = 1;
    for (int i = 0; i < MAX_POSITIONS; i++) {
        const position *other = &call->cache->positions[i];
        active += other != call->reader && is_active(call->cache, other);
    }
    return MAX_CACHE_BYTES / active;
}

static void drop_rows(position *reader)
{
    d0io_zarr_buffer_free(&reader->rows);
    reader->held.rows = 0;
}

static d0_status make_room(const request *call, int64_t bytes)
{
    position *all = call->cache->positions;
    if (call->reader->rows.capacity >= bytes)
        return D0_OK;
    drop_rows(call->reader);
    int64_t total = bytes;
    for (int i = 0; i < MAX_POSITIONS; i++)
        total += all[i].rows.capacity;
    const int64_t share = share_bytes(call);
    for (int i = 0; i < MAX_POSITIONS; i++) {
        const bool over_share = total > MAX_CACHE_BYTES && all[i].rows.capacity > share;
        if (over_share || !is_active(call->cache, &all[i])) {
            total -= all[i].rows.capacity;
            drop_rows(&all[i]);
        }
    }
    return d0io_zarr_reserve(&call->reader->rows, bytes, call->set->name);
}

/* ---- Reading ---- */

/* The band of `row`, with those that follow it for a reader that will come to them. If one band is
 * too much, the rows from `row` on that fit. */
static row_range rows_to_keep(const request *call, int64_t row)
{
    const layout *array = &call->set->layout;
    const int64_t band = band_rows(array), start = row - row % band;
    const int64_t left = array->shape.dims[0] - start;
    const int64_t fitting = share_bytes(call) / loaded_row_bytes(array);
    if (fitting < smaller(band, left))
        return (row_range){row, smaller(fitting, start + smaller(band, left) - row)};
    const int64_t bands = call->reads_ahead ? smaller(call->grain, fitting) / band : 1;
    return (row_range){start, smaller(larger(bands, 1) * band, left)};
}

/* A failure is not the request's: it may be for want of memory, or in rows that were not wanted. */
static bool keep(const request *call, row_range range)
{
    position *reader = call->reader;
    reader->held.rows = 0;
    if (make_room(call, range.rows * loaded_row_bytes(&call->set->layout)) ||
        d0io_zarr_read_rows(call->workers, call->set, range, reader->rows.data))
        return false;
    reader->held = range;
    return true;
}

/* How many of the wanted rows go straight into place; 0 once the first of them is in the cache. */
static int64_t pass_or_keep(const request *call, row_range wanted)
{
    const layout *array = &call->set->layout;
    const int64_t band = band_rows(array), end = end_of(wanted);
    if (holds(call->reader, call->set, wanted.first))
        return 0;
    if (end == array->shape.dims[0])
        return wanted.rows;
    const int64_t to_last_boundary = end - end % band - wanted.first;
    if (to_last_boundary > 0 && !call->reads_ahead)
        return to_last_boundary;
    const row_range kept = rows_to_keep(call, wanted.first);
    if (end_of(kept) <= end)
        return to_last_boundary > 0 ? to_last_boundary : wanted.rows;
    return keep(call, kept) ? 0 : wanted.rows;
}

/* Reads the first *rows of those wanted. */
static d0_status read_some(int64_t *rows, const request *call, row_range wanted, char *data)
{
    *rows = pass_or_keep(call, wanted);
    if (*rows)
        return d0io_zarr_read_rows(call->workers, call->set, (row_range){wanted.first, *rows},
                                   data);
    const position *reader = call->reader;
    const int64_t row_bytes = loaded_row_bytes(&call->set->layout);
    *rows = smaller(wanted.rows, end_of(reader->held) - wanted.first);
    memcpy(data, reader->rows.data + (wanted.first - reader->held.first) * row_bytes,
           (size_t)(*rows * row_bytes));
    return D0_OK;
}

d0_status d0io_zarr_read_cached(row_cache *cache, crew *workers, const chunk_set *set,
                                row_range range, void *data)
{
    const layout *array = &set->layout;
    if (rows_are_addressable(array) && d0io_zarr_chunks_per_band(array) == 1)
        return d0io_zarr_read_rows(workers, set, range, data);

    request call = {.cache = cache, .workers = workers, .set = set};
    bool continues = false;
    cache->requests++;
    call.reader = find_position(cache, set, range.first, &continues);
    call.grain = d0io_zarr_grain(array, d0io_pool_width(workers->pool));
    call.reads_ahead = continues && range.rows < call.grain && call.grain > band_rows(array);
    call.reader->set = set;
    call.reader->next_row = end_of(range);
    call.reader->last_request = cache->requests;

    for (int64_t done = 0, rows = 0; done < range.rows; done += rows)
        TRY(read_some(&rows, &call, rest_of(range, done),
                      (char *)data + done * loaded_row_bytes(array)));
    return D0_OK;
}

void d0io_zarr_cache_free(row_cache *cache)
{
    for (int i = 0; i < MAX_POSITIONS; i++)
        drop_rows(&cache->positions[i]);
}
