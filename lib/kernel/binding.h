/* A launch's arguments, checked against each other and against the kernel's form. */
#ifndef D0I_KERNEL_BINDING_H
#define D0I_KERNEL_BINDING_H

#include "array/array.h"
#include "kernel/argument.h"
#include "kernel/reducer.h"

typedef struct bound {
    role role;
    const char *name;
    d0_type type;    /* of the variable; a reduced one's array has the reducer's result type */
    view view;       /* without values for a result that is yet to be made */
    bool is_new;     /* such a result */
    bool keeps;      /* an output that the launch may leave as it is */
    bool by_row;     /* cut with the launch's rows; otherwise an array is whole on each device */
    bool pointer;    /* in the kernel's code */
    bool is_bounds;  /* of the ragged argument before it, and of the same name; hidden */
    unsigned varies; /* element forms: a bit for each joined axis that it does not broadcast on */
    uint64_t bits;   /* scalar */
    int64_t length;  /* scratch */
    reducer reducer;
    d0_axis axis;
} bound;

static inline bool is_array(const bound *arg)
{
    return arg->role <= ROLE_REDUCED;
}

static inline d0_type array_type_of(const bound *arg)
{
    return arg->role == ROLE_REDUCED ? arg->reducer.result : arg->type;
}

static inline d0_access access_of(const bound *arg)
{
    return arg->role == ROLE_INOUT || arg->keeps                ? D0_READ_WRITE
           : arg->role == ROLE_OUT || arg->role == ROLE_REDUCED ? D0_WRITE
                                                                : D0_READ;
}

/* Whether its variable starts with a value from its array. */
static inline bool is_loaded(const bound *arg)
{
    return is_array(arg) && !arg->pointer && !arg->is_bounds && arg->role != ROLE_OUT &&
           arg->role != ROLE_REDUCED;
}

typedef struct binding {
    d0_runtime *runtime;
    d0_kernel *kernel; /* NULL for a host function */
    d0_args given;
    VECTOR(bound) args;
    const bound *when, *only_row; /* among them, as shared values of rank 0 */
    d0_shape domain;              /* of the elements; in the row forms, the rows alone */
    bool is_split;                /* otherwise it runs on one device, on every rank */
    seeding seed;
    d0_type result_type;
    const view *into;
    d0_event **signal;
    int64_t grain;
    unsigned settings_given; /* a bit for each role */

    /* Set by d0i_binding_complete. */
    const bound *reduced; /* the first */
    char float64[128];    /* why this is float64 work, or "" */
    int rank;             /* element forms: after joining axes that all arguments treat alike */
    int64_t extents[D0_MAX_RANK];
} binding;

static inline bool has_form(const binding *self, d0_form form)
{
    return self->kernel && self->kernel->form == form;
}

static inline bool is_elementwise(const binding *self)
{
    return has_form(self, D0_EXPRESSION) || has_form(self, D0_ELEMENT);
}

static inline bool is_rowwise(const binding *self)
{
    return has_form(self, D0_SERIAL_ROW) || has_form(self, D0_TEAM_ROW);
}

static inline const char *float64_reason(const binding *self)
{
    return self->float64[0] ? self->float64 : NULL;
}

#define FOR_ARGS(arg, self)                                                                        \
    for (bound *arg = (self)->args.items; arg < (self)->args.items + (self)->args.count; arg++)

/* Reads the arguments and finds the domain. Destroy the binding even if this fails. */
d0_status d0i_binding_init(binding *self, d0_runtime *runtime, d0_kernel *kernel, d0_args args);
void d0i_binding_destroy(binding *self);

/* Adds d0_result as the last argument, for an array that the launch makes, or d0_into's. An `op` of
 * 0 maps. */
d0_status d0i_binding_add_result(binding *self, d0_type type, d0_op op, d0_axis axis);

/* Checks the outputs, and works out what the generated code depends on. */
d0_status d0i_binding_complete(binding *self);

/* What d0_when, d0_only_row and a loop's stop flag take. */
d0_status d0i_check_control(const d0_runtime *runtime, const d0_array *array, const char *purpose);

void d0i_binding_find_float64(binding *self);

/* In domain.c. */
d0_status d0i_find_domain(binding *self);
d0_status d0i_reduced_shape(d0_shape *shape, const binding *self, const bound *reduced);
void d0i_join_axes(binding *self);

#endif
