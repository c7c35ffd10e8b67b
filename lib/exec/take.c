/* Taking rows by index. Only the rows that are asked for leave their device. */
#include "device/health.h"
#include "device/ranks.h"
#include "exec/piece.h"

#include "array/ragged.h"
#include "kernel/embedded.h"
#include "kernel/generate.h"
#include "kernel/geometry.h"

#include <inttypes.h>
#include <stdlib.h>

/* As take.cl reads it. */
typedef struct move {
    int64_t to, from;
} move;

typedef struct taking {
    d0_event *call;
    program *const *programs;
    size_t word_bytes;
} taking;

static d0_status write_take(text *code, program_source *source, const device *target,
                            const void *subject)
{
    static const char *const words[] = {[1] = "uchar", [2] = "ushort", [4] = "uint", [8] = "ulong"};
    (void)source;
    d0i_write_prelude(code, target);
    d0i_text_format(code, "typedef %s d0_word;\n%s", words[*(const size_t *)subject], d0i_cl_take);
    return D0_OK;
}

enum { PACKED = -1 };

/* One side of some moves: the rows from `first_row` on or, if that is PACKED, one for each move. */
typedef struct side {
    location at;
    int64_t first_row;
} side;

/* The task must already use both sides. */
static d0_status add_moves(const taking *self, task *work, side to, side from, const move *moves,
                           int64_t count, size_t row_bytes)
{
    device *where = work->lane->device;
    const int64_t length = (int64_t)(row_bytes / self->word_bytes);
    const int64_t block = smaller(length, TILE);
    const int64_t rows = TILE / block;
    memory *listed = NULL;
    memory *on_device = NULL;
    TRY(d0i_take_scratch(&on_device, work, FIRST_FREE_SLOT, count * (int64_t)sizeof(move)));
    TRY(d0i_memory_on_host(&listed, (size_t)count * sizeof(move)));
    for (int64_t i = 0; i < count; i++)
        ((move *)listed->host)[i] =
            (move){to.first_row == PACKED ? i : moves[i].to - to.first_row,
                   from.first_row == PACKED ? i : moves[i].from - from.first_row};
    d0i_task_copy(work, (location){on_device, 0}, (location){listed, 0}, listed->bytes);
    d0i_memory_release(listed);
    d0i_task_kernel(work, self->programs[where->index], 0,
                    divide_up(count, rows) * divide_up(length, block), group_size(where));
    d0i_task_pass_memory(work, to.at.block, USE_WRITE);
    d0i_task_pass_long(work, (int64_t)(to.at.offset / self->word_bytes));
    d0i_task_pass_memory(work, from.at.block, USE_SCRATCH);
    d0i_task_pass_long(work, (int64_t)(from.at.offset / self->word_bytes));
    d0i_task_pass_memory(work, on_device, USE_SCRATCH);
    d0i_task_pass_long(work, count);
    d0i_task_pass_long(work, length);
    d0i_task_pass_int(work, rows);
    d0i_task_pass_int(work, block);
    return D0_OK;
}

/* Packs the rows on their own device, and sends them to `landing`. */
static d0_status send_rows(const taking *self, memory *landing, storage *source, range span,
                           device *holder, const move *moves, int64_t count)
{
    side from = {.first_row = span.first};
    side packed = {.first_row = PACKED};
    task *work = NULL;
    task *last = NULL;
    TRY(d0i_task_create(&work, self->call, &holder->compute));
    d0_status status = d0i_stage(&from.at, self->call, source, span, holder, D0_READ, work);
    if (status == D0_OK)
        status = d0i_memory_on_device(&packed.at.block, holder, landing->bytes);
    if (status == D0_OK)
        status = add_moves(self, work, packed, from, moves, count, source->row_bytes);
    if (status == D0_OK) {
        d0i_scheduler_commit(work);
        status = d0i_transfer(&last, self->call, (location){landing, 0},
                              (origin){.at = packed.at, .producer = work}, landing->bytes);
    }
    d0i_task_release(last);
    d0i_task_release(work);
    d0i_memory_release(packed.at.block);
    return status;
}

/* Packs rows that lie on no device in host memory, and sends them to `landing`. */
static d0_status upload_rows(const taking *self, memory *landing, const storage *source,
                             const move *moves, int64_t count)
{
    location packed = {0};
    task *work = NULL;
    TRY(d0i_reserve_relay(&packed.block, self->call->runtime, RELAY_INWARD, landing->bytes));
    TRY(d0i_task_create(&work, self->call, &landing->device->transfer));
    d0_status status = D0_OK;
    for (int64_t i = 0, run = 1; i < count && status == D0_OK; i += run) {
        for (run = 1; i + run < count && moves[i + run].from == moves[i].from + run; run++) {
        }
        status = d0i_fetch(self->call, location_plus(packed, (size_t)i * source->row_bytes), source,
                           (range){moves[i].from, moves[i].from + run}, work);
    }
    d0i_task_copy(work, (location){landing, 0}, packed, landing->bytes);
    if (status == D0_OK)
        d0i_scheduler_commit(work);
    d0i_task_release(work);
    return status;
}

static range span_of(const move *moves, int64_t count)
{
    range span = {moves[0].from, moves[0].from + 1};
    for (int64_t i = 1; i < count; i++)
        span = (range){smaller(span.first, moves[i].from), larger(span.end, moves[i].from + 1)};
    return span;
}

/* Adds moves from one buffer of the source to `work`; without a holder, from no device. */
static d0_status add_batch(const taking *self, task *work, side to, storage *source, device *holder,
                           const move *moves, int64_t count)
{
    device *where = work->lane->device;
    const range span = span_of(moves, count);
    side from = {.first_row = span.first};
    if (holder == where) {
        TRY(d0i_stage(&from.at, self->call, source, span, where, D0_READ, work));
        return add_moves(self, work, to, from, moves, count, source->row_bytes);
    }
    from.first_row = PACKED;
    TRY(d0i_memory_on_device(&from.at.block, where, (size_t)count * source->row_bytes));
    d0i_task_uses(work, from.at.block, USE_READ | USE_CHAINED);
    d0_status status = holder ? send_rows(self, from.at.block, source, span, holder, moves, count)
                              : upload_rows(self, from.at.block, source, moves, count);
    if (status == D0_OK)
        status = add_moves(self, work, to, from, moves, count, source->row_bytes);
    d0i_memory_release(from.at.block);
    return status;
}

/* The source's rows from `row` on that lie together, and on which device, if any. */
static range first_buffer(device **holder, device *where, const storage *source, int64_t row)
{
    range span = {row, source->local.end};
    *holder = where;
    if (source->shared)
        return span;
    span = d0i_storage_next_piece(source, span, holder);
    if (!d0i_device_serves(*holder, source->type == D0_F64) ||
        !lies_together(source, span, (*holder)->index))
        *holder = NULL;
    return span;
}

/* How many of the moves, from the first on, are within `span` and fit the scratch. */
static int64_t batch_size(const storage *source, range span, bool rows_travel, const move *moves,
                          int64_t count)
{
    const size_t bytes_a_move = sizeof(move) + (rows_travel ? source->row_bytes : 0);
    const int64_t most = source->runtime->common_scratch_budget / (int64_t)bytes_a_move;
    int64_t taken = 1;
    while (taken < smaller(count, most) && moves[taken].from < span.end)
        taken++;
    return taken;
}

static int by_source(const void *a, const void *b)
{
    const int64_t left = ((const move *)a)->from;
    const int64_t right = ((const move *)b)->from;
    return (left > right) - (left < right);
}

/* `last`, for the caller to release in any case, ends once `count` moves have filled `to`. */
static d0_status fill(task **last, const taking *self, side to, storage *source, move *moves,
                      int64_t count)
{
    device *where = to.at.block->device;
    device *holder = NULL;
    const range span = span_of(moves, count);
    /* Sorting takes far longer than a GPU takes to move the rows. */
    const bool is_local =
        first_buffer(&holder, where, source, span.first).end >= span.end && holder == where;
    if (!is_local)
        qsort(moves, (size_t)count, sizeof *moves, by_source);
    while (count > 0) {
        task *work = NULL;
        const range batch =
            first_buffer(&holder, where, source, is_local ? span.first : moves[0].from);
        const int64_t taken = batch_size(source, batch, holder != where, moves, count);
        TRY(d0i_task_create(&work, self->call, &where->compute));
        work->computes = true;
        d0i_task_needs(work, *last);
        d0i_task_release(*last);
        *last = work;
        TRY(add_batch(self, work, to, source, holder, moves, taken));
        d0i_scheduler_commit(work);
        moves += taken;
        count -= taken;
    }
    return D0_OK;
}

/* Fills the target's rows from the start of `rows`, and shortens that to those it filled. Rows
 * without a place on the device pass through a window. */
static d0_status gather_piece(const taking *self, storage *target, range *rows, storage *source,
                              move *moves)
{
    device *where = NULL;
    task *last = NULL;
    side to = {.first_row = rows->first};
    *rows = d0i_storage_next_piece(target, *rows, &where);
    if (!self->programs[where->index])
        return d0i_blame_loss(target->runtime, "no device is left for the rows");
    const bool stays = lies_together(target, *rows, where->index);
    if (!stays)
        rows->end = rows->first + clamp(d0i_scratch_budget(where) / (int64_t)target->row_bytes, 1,
                                        range_length(*rows));
    TRY(stays ? d0i_stage(&to.at, self->call, target, *rows, where, D0_WRITE, NULL)
              : d0i_reserve_window(&to.at.block, where, 0, storage_bytes(target, *rows)));
    d0i_memory_retain(to.at.block);
    d0_status status = fill(&last, self, to, source, moves, range_length(*rows));
    if (status == D0_OK && stays)
        d0i_storage_written(target, *rows, where->index, to.at, last);
    else if (status == D0_OK)
        status = d0i_put(self->call, target, *rows, (origin){.at = to.at, .producer = last}, NULL);
    d0i_memory_release(to.at.block);
    d0i_task_release(last);
    return status;
}

/* `moves` has one for each local row of the target, in order; their sources are local too. */
static d0_status gather(const taking *self, storage *target, storage *source, move *moves)
{
    TRY(d0i_house(self->call, target, target->local));
    for (int64_t row = target->local.first; row < target->local.end;) {
        range rows = {row, target->local.end};
        TRY(gather_piece(self, target, &rows, source, moves + (row - target->local.first)));
        row = rows.end;
    }
    return D0_OK;
}

static int holder_rank(const storage *values, int64_t row)
{
    int rank = 0;
    while (row >= values->cuts[rank + 1])
        rank++;
    return rank;
}

/* Rows of the source's kind that this rank alone holds. */
static d0_status create_box(storage **box, const storage *like, int64_t rows, int64_t *cuts)
{
    const d0_transport *transport = &like->runtime->transport;
    for (int rank = 0; rank <= transport->rank_count; rank++)
        cuts[rank] = rank > transport->rank ? rows : 0;
    return d0i_storage_create(box, like->runtime, like->type,
                              D0_SHAPE(rows, (int64_t)(like->row_bytes / d0_type_size(like->type))),
                              false, cuts);
}

typedef struct post {
    storage *outbox, *inbox; /* by peer, then by the row that they are for */
    range *sent, *received;
    int64_t *cuts;
} post;

static d0_status gather_across_ranks(const taking *self, post *office, storage *target,
                                     storage *source, const int64_t *rows, move *moves)
{
    const int ranks = target->runtime->transport.rank_count;
    const int own = target->runtime->transport.rank;
    int64_t count = 0;
    for (int peer = 0; peer < ranks; peer++) {
        office->sent[peer].first = count;
        for (int64_t row = target->cuts[peer]; row < target->cuts[peer + 1]; row++)
            if (holder_rank(source, rows[row]) == own) {
                moves[count] = (move){count, rows[row]};
                count++;
            }
        office->sent[peer].end = count;
    }
    TRY(create_box(&office->outbox, source, count, office->cuts));
    TRY(gather(self, office->outbox, source, moves));
    count = 0;
    for (int peer = 0; peer < ranks; peer++) {
        office->received[peer].first = count;
        for (int64_t row = target->local.first; row < target->local.end; row++)
            if (holder_rank(source, rows[row]) == peer)
                moves[row - target->local.first] = (move){row, count++};
        office->received[peer].end = count;
    }
    TRY(create_box(&office->inbox, source, count, office->cuts));
    TRY(d0i_exchange_rows(self->call, office->inbox, office->received, office->outbox, office->sent,
                          (purpose){MOVING, target->cuts[ranks], (int64_t)source->row_bytes,
                                    d0i_hash(rows, (size_t)target->cuts[ranks] * sizeof *rows) ^
                                        (uint64_t)source->cuts[ranks]}));
    return gather(self, target, office->inbox, moves);
}

static d0_status plan_take(const taking *self, storage *target, storage *source,
                           const int64_t *rows, move *moves)
{
    const size_t ranks = (size_t)target->runtime->transport.rank_count;
    TRY(d0i_storage_prepare(source, D0_READ));
    if (target->row_bytes == 0)
        return D0_OK;
    if (ranks == 1 || source->shared) {
        for (int64_t row = target->local.first; row < target->local.end; row++)
            moves[row - target->local.first] = (move){row, rows[row]};
        return gather(self, target, source, moves);
    }
    post office = {.sent = calloc(ranks, sizeof(range)),
                   .received = calloc(ranks, sizeof(range)),
                   .cuts = calloc(ranks + 1, sizeof(int64_t))};
    d0_status status = office.sent && office.received && office.cuts
                           ? gather_across_ranks(self, &office, target, source, rows, moves)
                           : FAIL_HOST_MEMORY();
    d0i_storage_release(office.outbox);
    d0i_storage_release(office.inbox);
    free(office.sent);
    free(office.received);
    free(office.cuts);
    return status;
}

static d0_status resolve_indices(int64_t *rows, const view *source, const int64_t *indices,
                                 int64_t count)
{
    const int64_t all = own_rows(source);
    for (int64_t i = 0; i < count; i++) {
        if (indices[i] < -all || indices[i] >= all)
            return FAIL(D0_ERR_SHAPE,
                        "the index %" PRId64 ", at position %" PRId64
                        ", is outside an array of %" PRId64 " rows",
                        indices[i], i, all);
        rows[i] = indices[i] + (indices[i] < 0 ? all : 0);
    }
    return D0_OK;
}

/* `pattern` has the result's shape and index, and `rows` a row of the storage for each of its. */
static d0_status take(d0_array **result, const view *source, const view *pattern,
                      const int64_t *rows, move *moves)
{
    storage *values = source->values;
    d0_runtime *runtime = values->runtime;
    taking self = {.word_bytes = d0_type_size(values->type)};
    view made = {0};
    text key = {0};
    d0i_text_format(&key, "take %zu", self.word_bytes);
    TRY(d0i_note_outcome(runtime,
                         d0i_programs_get(&self.programs, &runtime->toolbox->programs, &key,
                                          values->type == D0_F64, write_take, &self.word_bytes)));
    TRY(d0i_call_begin(&self.call, runtime));
    d0_status status = pattern->index ? d0i_ragged_lay_out(&made, self.call, values->type, pattern)
                                      : d0i_view_create(&made, runtime, values->type,
                                                        pattern->shape, D0_SPLIT, NULL);
    if (status == D0_OK)
        status = plan_take(&self, made.values, values, rows, moves);
    return d0i_array_publish(result, &made, d0i_call_end(self.call, status, NULL));
}

/* `chosen` are the source's own rows. Ragged ones are taken entry by entry. */
static d0_status take_stored_rows(d0_array **result, const view *source, const view *pattern,
                                  const int64_t *chosen)
{
    const size_t count = (size_t)shape_rows(pattern->shape);
    int64_t *rows = calloc(count + 1, sizeof *rows);
    move *moves = calloc(count + 1, sizeof *moves);
    for (int64_t i = 0, next = 0; i < own_rows(pattern) && rows; i++) {
        const range stored = stored_rows(source, (range){chosen[i], chosen[i] + 1});
        for (int64_t row = stored.first; row < stored.end; row++)
            rows[next++] = row;
    }
    const d0_status status =
        rows && moves ? take(result, source, pattern, rows, moves) : FAIL_HOST_MEMORY();
    free(rows);
    free(moves);
    return status;
}

static d0_status take_ragged(d0_array **result, const view *source, const int64_t *chosen,
                             int64_t count)
{
    row_index *index = NULL;
    int64_t *lengths = calloc((size_t)count + 1, sizeof *lengths);
    if (!lengths)
        return FAIL_HOST_MEMORY();
    for (int64_t i = 0; i < count; i++)
        lengths[i] = own_row_length(source, chosen[i]);
    d0_status status = d0i_index_from_lengths(&index, source->values->runtime, count, lengths);
    free(lengths);
    TRY(status);
    const view pattern = pattern_of(index, source->shape);
    status = d0i_check_shape(pattern.shape, d0_type_size(source->values->type));
    if (status == D0_OK)
        status = take_stored_rows(result, source, &pattern, chosen);
    d0i_index_release(index);
    return status;
}

d0_status d0_array_take(d0_array **result, d0_array *array, const int64_t *indices, int64_t count)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(array);
    d0_shape shape = array->view.shape;
    if (shape.rank == 0)
        return FAIL(D0_ERR_SHAPE, "an array of rank 0 has no rows to take");
    shape.dims[0] = count;
    TRY(d0i_check_may_wait(d0_array_runtime(array)));
    TRY(d0i_check_new_array(d0_array_runtime(array), d0_array_type(array), shape, D0_SPLIT));
    if (count > 0)
        REQUIRE(indices);
    const view *source = &array->view;
    int64_t *chosen = calloc((size_t)count + 1, sizeof *chosen);
    d0_status status =
        chosen ? resolve_indices(chosen, source, indices, count) : FAIL_HOST_MEMORY();
    if (status == D0_OK)
        status = source->index ? take_ragged(result, source, chosen, count)
                               : take_stored_rows(result, source, &(view){.shape = shape}, chosen);
    free(chosen);
    return status;
}
