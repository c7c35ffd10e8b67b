#include "device/roster.h"

#include "base/numbers.h"
#include "device/device.h"
#include "device/driver_error.h"
#include "device/neighbours.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static device *add_device(d0_runtime *runtime, const pick *picked, const d0_options *settings,
                          int sharers)
{
    device *self = d0i_device_add(runtime, picked->subject);
    d0_device_info *info = &self->hardware.info;
    const d0_device_info *listed = &picked->subject->info;
    /* Cards of one model have one name, and a message must point at the right one. */
    if (listed->index < 0 || listed->index == self->index)
        snprintf(self->label, sizeof self->label, "device %d (%s)", self->index, listed->name);
    else
        snprintf(self->label, sizeof self->label, "device %d (%s; the machine's %d)", self->index,
                 listed->name, listed->index);
    info->weight = picked->weight;
    info->float64_only = picked->float64_only;
    info->memory /= (uint64_t)sharers * (uint64_t)(1 + picked->other_ranks);
    if (settings->memory_limit > 0 && settings->memory_limit < info->memory)
        info->memory = settings->memory_limit;
    info->kernel_shape = settings->kernel_shape;
    if (info->kernel_shape == D0_KERNEL_SHAPE_DEFAULT)
        info->kernel_shape =
            info->kind == D0_DEVICE_CPU ? D0_KERNEL_SHAPE_CPU : D0_KERNEL_SHAPE_GPU;
    return self;
}

/* Turns `parts` copies of one device into sub-devices of those units. The units before them make a
 * sub-device too, since a driver that pins its threads counts from the first. */
static d0_status partition(device *first, int parts, range used)
{
    const int units = (int)range_length(used);
    const int skipped = used.first > 0;
    cl_device_partition_property *counts = calloc((size_t)parts + 4, sizeof *counts);
    cl_device_id *ids = calloc((size_t)parts + 1, sizeof(cl_device_id));
    cl_int code = CL_OUT_OF_HOST_MEMORY;
    if (counts && ids) {
        counts[0] = CL_DEVICE_PARTITION_BY_COUNTS;
        counts[1] = used.first;
        for (int i = 0; i < parts; i++)
            counts[1 + skipped + i] = units / parts + (i < units % parts);
        code =
            clCreateSubDevices(first->hardware.id, counts, (cl_uint)(skipped + parts), ids, NULL);
    }
    if (skipped && code == CL_SUCCESS)
        clReleaseDevice(ids[0]);
    for (int i = 0; i < parts && code == CL_SUCCESS; i++) {
        first[i].hardware.id = ids[skipped + i];
        first[i].hardware.info.compute_units = (int)counts[1 + skipped + i];
        first[i].is_sub_device = true;
    }
    free(counts);
    free(ids);
    if (code != CL_SUCCESS)
        return FAIL(D0_ERR_UNSUPPORTED, "the driver cannot cut %s into %d sub-devices: %s",
                    first->label, parts, d0i_driver_code(code).chars);
    return D0_OK;
}

/* How many of the runtime's devices are this hardware; all of them for NULL. */
static int count_devices(const selection *chosen, const hardware *subject)
{
    int count = 0;
    for (size_t i = 0; i < chosen->picks.count; i++)
        if (!subject || chosen->picks.items[i].subject == subject)
            count += chosen->picks.items[i].parts;
    return count > 0 ? count : 1;
}

static d0_status add_devices(d0_runtime *runtime, const selection *chosen,
                             const d0_options *settings)
{
    runtime->devices = calloc((size_t)count_devices(chosen, NULL), sizeof *runtime->devices);
    runtime->fallback = chosen->fallback[0] ? strdup(chosen->fallback) : NULL;
    if (!runtime->devices || (chosen->fallback[0] && !runtime->fallback))
        return FAIL_HOST_MEMORY();
    runtime->routes_float64 = chosen->automatic;
    for (size_t i = 0; i < chosen->picks.count; i++) {
        const pick *picked = &chosen->picks.items[i];
        device *first = &runtime->devices[runtime->device_count];
        for (int part = 0; part < picked->parts; part++)
            add_device(runtime, picked, settings, count_devices(chosen, picked->subject));
        const range all = {0, picked->subject->info.compute_units};
        const bool has_share = range_length(picked->units) > 0;
        /* A driver without sub-devices leaves the sharing of cores to the system. */
        if (picked->parts > 1)
            TRY(partition(first, picked->parts, has_share ? picked->units : all));
        else if (has_share)
            (void)partition(first, 1, picked->units);
    }
    if (chosen->worth_a_warning)
        d0i_warn(runtime->notifier, "%s", chosen->fallback);
    return D0_OK;
}

d0_status d0i_roster_choose(d0_runtime *runtime, const d0_options *settings)
{
    catalog machine;
    selection chosen = {0};
    d0_status status = d0i_catalog_load(&machine);
    if (status == D0_OK)
        status = d0i_select(&chosen, &machine, settings->devices);
    if (status == D0_OK && runtime->transport.rank_count > 1)
        status = d0i_share_with_neighbours(&chosen, runtime->peers);
    if (status == D0_OK)
        status = add_devices(runtime, &chosen, settings);
    if (status == D0_OK && machine.trouble[0])
        d0i_warn(runtime->notifier, "%s", machine.trouble);
    free(chosen.picks.items);
    free(machine.items);
    return status;
}

typedef struct queue_facts {
    cl_context context;
    cl_device_id id;
} queue_facts;

static d0_status ask_queue(queue_facts *facts, const cl_command_queue *queues, int index)
{
    cl_command_queue queue = queues[index];
    cl_command_queue_properties properties = 0;
    for (int i = 0; i < index; i++)
        if (queues[i] == queue)
            return FAIL(D0_ERR_ARGUMENT, "queues %d and %d are the same", i, index);
    if (!queue)
        return FAIL(D0_ERR_ARGUMENT, "queue %d is NULL", index);
    cl_int code =
        clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    if (code == CL_SUCCESS)
        code = clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &facts->context,
                                     NULL);
    if (code == CL_SUCCESS)
        code =
            clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &facts->id, NULL);
    if (code != CL_SUCCESS)
        return FAIL(D0_ERR_ARGUMENT, "queue %d cannot be used: %s", index,
                    d0i_driver_code(code).chars);
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return FAIL(D0_ERR_ARGUMENT, "queue %d runs out of order; dim0 needs in-order queues",
                    index);
    return D0_OK;
}

static d0_status adopt_queues(d0_runtime *runtime, const d0_options *settings,
                              const cl_command_queue *queues, queue_facts *facts, int count)
{
    for (int i = 0; i < count; i++)
        TRY(ask_queue(&facts[i], queues, i));
    for (int i = 0; i < count; i++) {
        hardware subject;
        int sharers = 0;
        for (int k = 0; k < count; k++)
            sharers += facts[k].id == facts[i].id;
        TRY(d0i_catalog_describe(&subject, facts[i].id));
        device *self = add_device(runtime, &(pick){.subject = &subject, .parts = 1, .weight = 1},
                                  settings, sharers);
        TRY(driver_status(clRetainContext(facts[i].context), "clRetainContext", self->label));
        self->context = facts[i].context;
        TRY(driver_status(clRetainCommandQueue(queues[i]), "clRetainCommandQueue", self->label));
        self->compute.own_queue = queues[i];
        self->compute.has_foreign_queue = true;
    }
    return D0_OK;
}

d0_status d0i_roster_adopt(d0_runtime *runtime, const d0_options *settings,
                           const cl_command_queue *queues, int count)
{
    queue_facts *facts = calloc((size_t)count, sizeof *facts);
    runtime->devices = calloc((size_t)count, sizeof *runtime->devices);
    const d0_status status = facts && runtime->devices
                                 ? adopt_queues(runtime, settings, queues, facts, count)
                                 : FAIL_HOST_MEMORY();
    free(facts);
    TRY(status);
    return runtime->transport.rank_count > 1
               ? d0i_share_with_neighbours(&(selection){0}, runtime->peers)
               : D0_OK;
}

d0_status d0i_roster_share(d0_runtime *child, device *root, int siblings)
{
    child->devices = calloc(1, sizeof *child->devices);
    if (!child->devices)
        return FAIL_HOST_MEMORY();
    pthread_mutex_lock(&root->memory_lock);
    device *self = d0i_device_add(child, &root->hardware);
    const bool is_listed = VECTOR_PUSH(root->children, self);
    self->root = root;
    self->loss = d0i_failure_retain(root->loss);
    pthread_mutex_unlock(&root->memory_lock);
    d0_device_info *info = &self->hardware.info;
    memcpy(self->label, root->label, sizeof self->label);
    info->weight = 1;
    info->float64_only = false;
    /* A fixed share, since no child can evict another's rows. */
    const int64_t all = (int64_t)info->memory;
    info->memory = (uint64_t)(larger(all - root->resident_bytes, all / 4) / siblings);
    /* So that a fused loop leaves the other cores to other jobs. */
    if (info->kind == D0_DEVICE_CPU)
        info->compute_units = (int)larger(1, info->compute_units / siblings);
    if (!is_listed)
        return FAIL_HOST_MEMORY();
    TRY(driver_status(clRetainContext(root->context), "clRetainContext", self->label));
    self->context = root->context;
    return D0_OK;
}
