/* CLBlast's codes by name: those that a product can give. */
#include "clblast.h"

#define CODE(code, status)                                                                         \
    {                                                                                              \
#code, code, status                                                                        \
    }

static const struct {
    const char *name;
    int code;
    d0_status status;
} codes[] = {
    CODE(CL_MEM_OBJECT_ALLOCATION_FAILURE, D0_ERR_MEMORY),
    CODE(CL_OUT_OF_HOST_MEMORY, D0_ERR_MEMORY),
    CODE(CL_INVALID_BUFFER_SIZE, D0_ERR_MEMORY),
    CODE(CLBlastInsufficientMemoryTemp, D0_ERR_MEMORY),
    CODE(CL_COMPILER_NOT_AVAILABLE, D0_ERR_COMPILE),
    CODE(CL_BUILD_PROGRAM_FAILURE, D0_ERR_COMPILE),
    CODE(CL_INVALID_BUILD_OPTIONS, D0_ERR_COMPILE),
    CODE(CL_INVALID_WORK_GROUP_SIZE, D0_ERR_UNSUPPORTED),
    CODE(CL_INVALID_WORK_ITEM_SIZE, D0_ERR_UNSUPPORTED),
    CODE(CLBlastInvalidLocalMemUsage, D0_ERR_UNSUPPORTED),
    CODE(CLBlastNoDoublePrecision, D0_ERR_UNSUPPORTED),
    CODE(CLBlastNotImplemented, D0_ERR_UNSUPPORTED),
    CODE(CLBlastInsufficientMemoryA, D0_ERR_ARGUMENT),
    CODE(CLBlastInsufficientMemoryB, D0_ERR_ARGUMENT),
    CODE(CLBlastInsufficientMemoryC, D0_ERR_ARGUMENT),
    CODE(CLBlastInvalidMatrixA, D0_ERR_ARGUMENT),
    CODE(CLBlastInvalidMatrixB, D0_ERR_ARGUMENT),
    CODE(CLBlastInvalidMatrixC, D0_ERR_ARGUMENT),
    CODE(CL_OUT_OF_RESOURCES, D0_ERR_DRIVER),
    CODE(CL_MISALIGNED_SUB_BUFFER_OFFSET, D0_ERR_DRIVER),
    CODE(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, D0_ERR_DRIVER),
    CODE(CL_INVALID_VALUE, D0_ERR_DRIVER),
    CODE(CL_INVALID_CONTEXT, D0_ERR_DRIVER),
    CODE(CL_INVALID_COMMAND_QUEUE, D0_ERR_DRIVER),
    CODE(CL_INVALID_MEM_OBJECT, D0_ERR_DRIVER),
    CODE(CL_INVALID_BINARY, D0_ERR_DRIVER),
    CODE(CL_INVALID_PROGRAM_EXECUTABLE, D0_ERR_DRIVER),
    CODE(CL_INVALID_KERNEL_NAME, D0_ERR_DRIVER),
    CODE(CL_INVALID_KERNEL_ARGS, D0_ERR_DRIVER),
    CODE(CL_INVALID_GLOBAL_WORK_SIZE, D0_ERR_DRIVER),
    CODE(CLBlastDatabaseError, D0_ERR_DRIVER),
    CODE(CLBlastUnknownError, D0_ERR_DRIVER),
    CODE(CLBlastUnexpectedError, D0_ERR_DRIVER),
};

d0_status d0b_driver_status(int code, int device, const char *call)
{
    if (code == 0)
        return D0_OK;
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i].code == code)
            return FAIL(codes[i].status, "%s failed on device %d with %s (%d)", call, device,
                        codes[i].name, code);
    return FAIL(D0_ERR_DRIVER, "%s failed on device %d with code %d", call, device, code);
}
