/* Arrays over the caller's memory, which serves as the host's copy of every segment. */
#include "array/array.h"
#include "array/lodging.h"
#include "device/health.h"

/* Each piece gets a host block of its own, so that devices do not take turns on one. */
static d0_status attach_piece(storage *values, range piece, device *where, const char *data,
                              bool may_wrap)
{
    memory *host = NULL;
    memory *buffer = NULL;
    const size_t bytes = storage_bytes(values, piece);
    TRY(d0i_storage_isolate(values, piece));
    TRY(d0i_memory_over(&host, data, bytes, values->loan));
    d0i_storage_written(values, piece, host_slot(values), (location){host, 0}, NULL);
    d0_status status = D0_OK;
    if (may_wrap && bytes <= where->hardware.info.max_buffer &&
        d0i_memory_can_wrap(where, data, d0_type_size(values->type)))
        status = d0i_memory_wrap(&buffer, where, host);
    if (buffer) {
        copy *wrapping = &segment_at(values, piece.first)->copies[where->index];
        d0i_copy_place(wrapping, (location){buffer, 0});
        d0i_copy_set(wrapping, true, NULL);
    }
    d0i_memory_release(buffer);
    d0i_memory_release(host);
    return status;
}

static d0_status attach(d0_event *call, storage *values, const char *data)
{
    range rows = values->local;
    values->loan = d0i_loan_create(values->runtime->notifier, NULL, NULL);
    if (!values->loan)
        return FAIL_HOST_MEMORY();
    if (storage_bytes(values, rows) == 0)
        return D0_OK;
    values->overlaps =
        !d0i_loan_cover(values->loan, data + (size_t)rows.first * values->row_bytes,
                        storage_bytes(values, rows), values->borrowed == D0_READ_WRITE);
    while (range_length(rows) > 0) {
        device *where = NULL;
        const range piece = d0i_storage_next_buffer(values, rows, &where);
        TRY(attach_piece(values, piece, where, data + (size_t)piece.first * values->row_bytes,
                         !values->overlaps));
        rows.first = piece.end;
    }
    /* Work on the other borrow may change the memory, so an overlapping one is copied now. */
    return values->overlaps ? d0i_stage_at_home(call, values, values->local, D0_READ)
                            : d0i_claim_room(call, values, values->local);
}

d0_status d0i_check_borrow_access(d0_access access)
{
    if (access != D0_READ && access != D0_READ_WRITE)
        return FAIL(D0_ERR_ARGUMENT, "the access of a borrow is D0_READ or D0_READ_WRITE, not %d",
                    (int)access);
    return D0_OK;
}

typedef struct ending {
    d0_runtime *runtime;
    uint64_t last_call; /* that may use the memory */
} ending;

/* Once the calls have ended, only a driver can be holding the memory. */
static bool is_held_by_lost_device(void *context)
{
    const ending *self = context;
    return d0i_any_loss(self->runtime) && d0i_calls_have_ended(self->runtime, self->last_call);
}

static void end_loan(loan *lent, d0_runtime *runtime)
{
    d0i_loan_recall(lent, is_held_by_lost_device, &(ending){runtime, d0i_calls_made(runtime)});
}

d0_status d0i_borrow_publish(d0_array **array, const view *made, d0_status status,
                             d0_release_fn release, void *context)
{
    loan *lent = made->values ? d0i_loan_retain(made->values->loan) : NULL;
    d0_runtime *runtime = made->values ? made->values->runtime : NULL;
    status = d0i_array_publish(array, made, status);
    if (lent && status == D0_OK) {
        lent->release = release;
        lent->context = context;
        d0i_loan_release(lent);
    } else if (lent) {
        end_loan(lent, runtime);
    }
    return status;
}

d0_status d0_array_borrow(d0_array **array, d0_runtime *runtime, d0_type type, d0_shape shape,
                          d0_placement placement, void *data, d0_access access,
                          d0_release_fn release, void *context)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(runtime);
    TRY(d0i_check_new_array(runtime, type, shape, placement));
    if (shape_rows(shape) > 0 && d0i_shape_row_length(shape) > 0)
        REQUIRE(data);
    TRY(d0i_check_borrow_access(access));
    d0_event *call = NULL;
    view made = {0};
    TRY(d0i_call_begin_aside(&call, runtime));
    d0_status status = d0i_view_create(&made, runtime, type, shape, placement, NULL);
    if (status == D0_OK) {
        made.values->borrowed = access;
        status = attach(call, made.values, data);
    }
    status = made.values && made.values->overlaps ? d0i_call_end_and_wait(call, status)
                                                  : d0i_call_end(call, status, NULL);
    return d0i_borrow_publish(array, &made, status, release, context);
}

/* Rows that the host holds are its own already, and must not be written over. */
static void hand_back(storage *values)
{
    if (values->acquired & D0_WRITE)
        d0i_storage_written(values, values->acquired_rows, host_slot(values), (location){0}, NULL);
    values->acquired = 0;
}

/* The call also fails for rows that were spoilt in the host's memory, which need no transfer. */
static d0_status plan_write_back(d0_event *call, storage *values)
{
    task *end = NULL;
    TRY(d0i_storage_prepare(values, D0_READ));
    TRY(d0i_task_create(&end, call, &call->runtime->host_lane));
    const d0_status status =
        d0i_stage_off_device(call, values, values->local, host_slot(values), end);
    if (status == D0_OK)
        d0i_scheduler_commit(end);
    d0i_task_release(end);
    return status;
}

static d0_status write_back(storage *values)
{
    d0_event *call = NULL;
    if (values->acquired)
        hand_back(values);
    if (values->borrowed != D0_READ_WRITE)
        return D0_OK;
    TRY(d0i_call_begin_aside(&call, values->runtime));
    return d0i_call_end(call, plan_write_back(call, values), NULL);
}

void d0i_borrow_end(storage *values)
{
    d0_runtime *runtime = values->runtime;
    loan *lent = d0i_loan_retain(values->loan);
    const bool has_guests = values->guests > 0 && !d0i_on_lane();
    if (has_guests)
        d0i_await_loops(runtime, d0i_deadline_in(D0_FOREVER));
    const d0_status status = is_lodged(values) ? d0i_lodging_end(values) : write_back(values);
    if (status != D0_OK) {
        d0_error_set(status, "borrowed memory did not get its final values: %s",
                     d0_error_message());
        d0i_scheduler_report(&runtime->scheduler, status);
        d0i_warn(runtime->notifier, "%s", d0_error_message());
    }
    if (has_guests) {
        pthread_mutex_lock(&runtime->plan_lock);
        d0i_storage_revoke(values);
        pthread_mutex_unlock(&runtime->plan_lock);
    }
    d0i_storage_release(values);
    if (lent->release || d0i_on_lane())
        d0i_loan_release(lent);
    else
        end_loan(lent, runtime);
}

static d0_status plan_acquire(d0_event *call, const view *wanted, d0_access access)
{
    storage *values = wanted->values;
    const range rows = view_local_rows(wanted);
    task *turn = NULL;
    TRY(d0i_storage_prepare(values, D0_READ));
    TRY(d0i_storage_isolate(values, rows));
    TRY(d0i_task_create(&turn, call, &call->runtime->host_lane));
    d0_status status = access & D0_READ
                           ? d0i_stage_off_device(call, values, rows, host_slot(values), turn)
                           : D0_OK;
    if (status == D0_OK) {
        FOR_SEGMENTS (part, values, rows)
            d0i_task_uses(turn, part->copies[host_slot(values)].at.block,
                          access & D0_WRITE ? USE_WRITE : USE_READ);
        d0i_scheduler_commit(turn);
        values->acquired = access;
        values->acquired_rows = rows;
    }
    d0i_task_release(turn);
    return status;
}

d0_status d0_array_acquire(d0_array *array, d0_access access)
{
    REQUIRE(array);
    storage *values = array->view.values;
    if (!values->borrowed)
        return FAIL(D0_ERR_ARGUMENT, "only a borrowed array can be acquired; read this one");
    if (access < D0_READ || access > D0_READ_WRITE)
        return FAIL(D0_ERR_ARGUMENT, "%d is no kind of access", (int)access);
    d0_event *call = NULL;
    TRY(d0i_call_begin(&call, values->runtime));
    const d0_status planned =
        is_lodged(values) ? d0i_lodging_acquire(call, values, view_rows(&array->view), access)
                          : plan_acquire(call, &array->view, access);
    const d0_status status = d0i_call_end_and_wait(call, planned);
    if (planned == D0_OK && status != D0_OK) {
        pthread_mutex_lock(&values->runtime->plan_lock);
        values->acquired = 0;
        pthread_mutex_unlock(&values->runtime->plan_lock);
    }
    return status;
}

d0_status d0_array_release(d0_array *array)
{
    REQUIRE(array);
    TRY(d0i_check_may_queue());
    storage *values = array->view.values;
    if (is_lodged(values) && values->acquired)
        return d0i_lodging_release(values);
    pthread_mutex_lock(&values->runtime->plan_lock);
    const bool was_acquired = values->acquired != 0;
    hand_back(values);
    pthread_mutex_unlock(&values->runtime->plan_lock);
    return was_acquired ? D0_OK : FAIL(D0_ERR_STATE, "the array is not acquired");
}
