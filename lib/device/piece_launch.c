#include "device/piece_launch.h"

#include "device/grid.h"
#include "device/health.h"

static d0_status set_values(cl_kernel entry, const device *where, const char *name,
                            const d0_piece_value *values, size_t count)
{
    cl_uint parameters = 0; /* the first is the number of groups */
    TRY(d0i_device_status(
        where, clGetKernelInfo(entry, CL_KERNEL_NUM_ARGS, sizeof parameters, &parameters, NULL),
        "clGetKernelInfo"));
    if (count + 1 < parameters)
        return FAIL(D0_ERR_ARGUMENT, "'%s' takes %u values, not %zu", name, parameters - 1, count);
    for (size_t i = 0; i < count; i++) {
        const cl_int code = clSetKernelArg(entry, (cl_uint)i + 1, values[i].bytes, values[i].data);
        if (code == CL_INVALID_ARG_INDEX || code == CL_INVALID_ARG_SIZE)
            return FAIL(D0_ERR_ARGUMENT, "'%s' has no parameter %zu of %zu bytes", name, i,
                        values[i].bytes);
        TRY(d0i_device_status(where, code, "clSetKernelArg"));
    }
    return D0_OK;
}

d0_status d0i_enqueue_for_piece(const d0_piece *piece, cl_kernel entry,
                                const d0_piece_kernel *kernel, int64_t groups,
                                const d0_piece_value *values, size_t count)
{
    const device *where = &piece->runtime->devices[piece->device];
    TRY(d0i_device_status(where, clSetKernelArg(entry, 0, sizeof groups, &groups),
                          "clSetKernelArg"));
    TRY(set_values(entry, where, kernel->name, values, count));
    const grid shape = grid_on(where, groups, (size_t)kernel->group_size);
    return d0i_device_status(where,
                             clEnqueueNDRangeKernel(piece->queue, entry, 3, NULL, shape.items,
                                                    shape.group, 0, NULL, NULL),
                             "clEnqueueNDRangeKernel");
}
