#include "ledger.h"

#include "pass.h"

#include <math.h>
#include <stdio.h>

extern const char d0n_cl_nn_ledger[];

enum { TRAINING, OTHER_MODES, ACCOUNTS };

/* The arrays `sums` and `counts`. */
typedef float ledger_sums[ACCOUNTS][2];

typedef struct ledger_counts {
    struct {
        int64_t rows, hits;
    } accounts[ACCOUNTS];
    fault first_fault;
} ledger_counts;

static const int32_t SOUND = 1;

d0_status d0n_ledger_open(ledger *self, d0_runtime *runtime)
{
    TRY(d0_array_from_host(&self->is_sound, runtime, D0_I32, D0_SCALAR, D0_SHARED, &SOUND));
    TRY(d0_array_create(&self->sums, runtime, D0_F32, D0_SHAPE(ACCOUNTS, 2), D0_SHARED));
    TRY(d0_array_create(&self->counts, runtime, D0_I64,
                        D0_SHAPE(sizeof(ledger_counts) / sizeof(int64_t)), D0_SHARED));
    TRY(d0_array_create(&self->batch_loss, runtime, D0_F32, D0_SCALAR, D0_SHARED));
    TRY(d0_array_create(&self->batch_hits, runtime, D0_I64, D0_SCALAR, D0_SHARED));
    return d0_array_create(&self->batch_fault, runtime, D0_I64, D0_SCALAR, D0_SHARED);
}

void d0n_ledger_close(ledger *self)
{
    d0_array **all[] = {&self->is_sound,   &self->sums,       &self->counts,
                        &self->batch_loss, &self->batch_hits, &self->batch_fault};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        d0_array_free(all[i]);
}

/* ---- Entering ---- */

static d0_arg pass_number(const layer_run *run)
{
    return d0_i64("pass", run->is_training && !run->samples ? run->pass + 1 : 0);
}

d0_arg d0n_fault_argument(const layer_run *run)
{
    return d0_reduced("fault", D0_I64, D0_MIN, D0_AXIS_ALL, run->model->book.batch_fault);
}

d0_status d0n_note_fault(const layer_run *run)
{
    const ledger *book = &run->model->book;
    return d0n_launch(
        run->model, D0_SINGLE,
        "if (is_sound && found != LONG_MAX) {\n"
        "    enter_fault(counts, (fault){node, pass, first_row + (found >> 32), (int)found});\n"
        "    is_sound = 0;\n"
        "}",
        d0n_cl_nn_ledger,
        D0_ARGS(d0_inout("is_sound", book->is_sound), d0_inout("counts", book->counts),
                d0_in("found", book->batch_fault), d0_i64("node", run->node->index),
                pass_number(run), d0_i64("first_row", run->first_row)));
}

d0_status d0n_ledger_note_loss(const layer_run *run, d0_array *losses, bool counts)
{
    const ledger *book = &run->model->book;
    TRY(d0n_launch(run->model, D0_ELEMENT, "total = loss;", NULL,
                   D0_ARGS(d0_in("loss", losses),
                           d0_reduced("total", D0_F32, D0_SUM, D0_AXIS_ALL, book->batch_loss))));
    return d0n_launch(
        run->model, D0_SINGLE,
        "if (is_sound && !isfinite(loss)) {\n"
        "    enter_fault(counts, (fault){-1, pass, 0, isnan(loss)});\n"
        "    is_sound = 0;\n"
        "} else if (is_sound && rows > 0) {\n"
        "    add_exactly(sums + 2 * account, loss);\n"
        "    counts[2 * account] += rows;\n"
        "    counts[2 * account + 1] += hits;\n"
        "}",
        d0n_cl_nn_ledger,
        D0_ARGS(d0_inout("is_sound", book->is_sound), d0_inout("counts", book->counts),
                d0_inout("sums", book->sums), d0_in("loss", book->batch_loss),
                d0_in("hits", book->batch_hits), d0_i64("rows", counts ? run->rows : 0),
                d0_i64("account", run->is_training ? TRAINING : OTHER_MODES), pass_number(run)));
}

/* ---- Reading ---- */

d0_status d0n_describe_fault(const d0_model *model, const fault *found)
{
    char *when = found->pass > 0 ? d0a_format("in training pass %" PRId64 ", ", found->pass) : NULL;
    const char *since = when ? "; no step from there on has changed the model" : "";
    if (found->node == LOSS_FAULT) {
        d0_error_set(D0_ERR_VALUE,
                     "%sthe loss is %s%s. Look for such values in the inputs, or lower the "
                     "learning rate",
                     when ? when : "", found->value ? "NaN" : "infinite", since);
    } else {
        const d0_node *node = d0n_pass_node(model, (int)found->node);
        const bool is_clamped = found->value == INT32_MAX || found->value == INT32_MIN;
        char value[32];
        snprintf(value, sizeof value, "%" PRId64 "%s", found->value,
                 is_clamped ? " or beyond" : "");
        node->kind->describe_fault(node, found->row, value);
        d0_error_set(D0_ERR_VALUE, "%s%s%s", when ? when : "", d0_error_message(), since);
    }
    free(when);
    return D0_ERR_VALUE;
}

/* The faulty pass's gradients go too, so that no later step can apply them. */
static d0_status go_on(d0_model *model)
{
    const float zero = 0;
    d0n_pass_forget(model);
    TRY(d0_array_fill(model->gradients, &zero));
    return d0_array_write(model->book.is_sound, &SOUND, sizeof SOUND);
}

/* Failed work leaves the ledger invalid, and with it every later step, until it is overwritten. */
static d0_status start_afresh(d0_model *model, d0_status failure)
{
    if (failure == D0_ERR_STATE)
        return failure;
    char *message = strdup(d0_error_message());
    (void)d0_array_write(model->book.sums, (ledger_sums){{0}}, sizeof(ledger_sums));
    (void)d0_array_write(model->book.counts, &(ledger_counts){0}, sizeof(ledger_counts));
    (void)d0_array_write(model->book.batch_hits, &(int64_t){0}, sizeof(int64_t));
    (void)go_on(model);
    if (message)
        d0_error_set(failure, "%s", message);
    free(message);
    return failure;
}

d0_status d0n_take_fault(bool *is_found, fault *found, d0_model *model)
{
    *is_found = false;
    int32_t is_sound = 0;
    ledger_counts counts;
    d0_status status = d0_array_read(model->book.is_sound, &is_sound, sizeof is_sound);
    if (status == D0_OK && is_sound)
        return D0_OK;
    if (status == D0_OK)
        status = d0_array_read(model->book.counts, &counts, sizeof counts);
    if (status != D0_OK)
        return start_afresh(model, status);
    *is_found = true;
    *found = counts.first_fault;
    return go_on(model);
}

d0_status d0n_model_check(d0_model *model)
{
    fault found;
    bool is_found = false;
    TRY(d0n_take_fault(&is_found, &found, model));
    return is_found ? d0n_describe_fault(model, &found) : D0_OK;
}

static d0_status read_account(tally *read, d0_model *model, int account)
{
    ledger_counts counts;
    TRY(d0n_model_check(model));
    TRY(d0_array_read_rows(model->book.sums, account, 1, read->loss, sizeof read->loss));
    TRY(d0_array_read(model->book.counts, &counts, sizeof counts));
    read->rows = counts.accounts[account].rows;
    read->hits = counts.accounts[account].hits;
    return D0_OK;
}

static d0_status write_account(d0_model *model, int account, const tally *written)
{
    const int64_t counts[] = {written->rows, written->hits};
    TRY(d0_array_write_rows(model->book.sums, account, 1, written->loss, sizeof written->loss));
    return d0_array_write_rows(model->book.counts, 2 * (int64_t)account, 2, counts, sizeof counts);
}

d0_status d0n_read_tally(tally *training, d0_model *model)
{
    return read_account(training, model, TRAINING);
}

d0_status d0n_write_tally(d0_model *model, const tally *training)
{
    return write_account(model, TRAINING, training);
}

d0_status d0_model_metrics(d0_metrics *metrics, d0_model *model, d0_mode mode)
{
    REQUIRE(metrics);
    REQUIRE(model);
    TRY(d0n_check_mode(mode));
    tally read;
    TRY(read_account(&read, model, mode == D0_TRAINING ? TRAINING : OTHER_MODES));
    const double rows = read.rows > 0 ? (double)read.rows : NAN;
    const d0_metrics ours = {
        .rows = read.rows,
        .loss = ((double)read.loss[0] + read.loss[1]) / rows,
        .accuracy = d0n_pass_has_kind(model, &d0n_cross_entropy) ? (double)read.hits / rows : NAN};
    return write_sized(metrics, &ours, sizeof ours, "d0_metrics");
}

d0_status d0_model_reset_metrics(d0_model *model, d0_mode mode)
{
    REQUIRE(model);
    TRY(d0n_check_mode(mode));
    return write_account(model, mode == D0_TRAINING ? TRAINING : OTHER_MODES, &(tally){0});
}

d0_status d0_model_loss(double *loss, d0_model *model)
{
    REQUIRE(loss);
    REQUIRE(model);
    float total = 0;
    if (!model->pass->has_loss)
        return FAIL(D0_ERR_STATE, "there is no loss to read: that needs a model with one, and a "
                                  "forward pass on a batch with all its inputs");
    TRY(d0n_model_check(model));
    TRY(d0_array_read(model->book.batch_loss, &total, sizeof total));
    *loss = total / (double)model->pass->pool.rows;
    return D0_OK;
}
