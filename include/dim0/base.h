/* Statuses, handles, element types and shapes. */
#ifndef DIM0_BASE_H
#define DIM0_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define D0_API __attribute__((visibility("default")))
#else
#define D0_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Handles. An array, a kernel and an event each belong to one runtime. */
typedef struct d0_runtime d0_runtime;
typedef struct d0_array d0_array;
typedef struct d0_kernel d0_kernel;
typedef struct d0_event d0_event;

typedef enum d0_status {
    D0_OK = 0,
    D0_ERR_ARGUMENT = 1,    /* a null pointer, a bad value, a reserved name, a bad option */
    D0_ERR_SHAPE = 2,       /* shapes or row counts that do not fit, or a size that overflows */
    D0_ERR_MEMORY = 3,      /* too little memory, on a device or on the host */
    D0_ERR_NO_DEVICE = 4,   /* no OpenCL driver, or no device of the kind asked for */
    D0_ERR_UNSUPPORTED = 5, /* a device lacks something that the work needs, such as float64 */
    D0_ERR_COMPILE = 6,     /* kernel code does not compile; the message holds the driver's log */
    D0_ERR_DRIVER = 7,      /* an OpenCL call failed */
    D0_ERR_DEVICE_LOST = 8, /* a command failed on a device, which is no longer used */
    D0_ERR_STATE = 9,       /* not possible just now, such as a launch on an acquired array */
    D0_ERR_TIMEOUT = 10,
    D0_ERR_CANCELLED = 11,
    D0_ERR_IO = 12,       /* a file, source, sink or transport failed */
    D0_ERR_CALLBACK = 13, /* any other failure of the caller's own function */
    D0_ERR_FORMAT = 14,   /* a file is damaged, or of a format, type or codec that dim0 lacks */
    D0_ERR_VALUE = 15,    /* work met a label that is out of range, or a loss that is not finite */
} d0_status;

/* The cause of this thread's last failed call. Valid until its next failed call. */
D0_API const char *d0_error_message(void);

/* For callbacks that fail: sets that message, as printf would, and returns `status`. */
#if defined(__GNUC__)
__attribute__((format(printf, 2, 3)))
#endif
D0_API d0_status
d0_error_set(d0_status status, const char *format, ...);

/* The constant's name, such as "D0_ERR_SHAPE". The string is static. */
D0_API const char *d0_status_name(d0_status status);

/* The release of these headers. */
#define D0_VERSION_MAJOR 0
#define D0_VERSION_MINOR 1
#define D0_VERSION_PATCH 0

/* The release of the library in use, such as "0.1.0", which may be later. The string is static. */
D0_API const char *d0_version(void);

typedef enum d0_type {
    D0_NO_TYPE = 0,
    D0_BOOL = 1, /* one byte, 0 or 1 */
    D0_I8 = 2,
    D0_U8 = 3,
    D0_I16 = 4,
    D0_U16 = 5,
    D0_I32 = 6,
    D0_U32 = 7,
    D0_I64 = 8,
    D0_U64 = 9,
    D0_F32 = 10,
    D0_F64 = 11,
} d0_type;

/* Bytes an element; 0 for a value that is no type. */
D0_API size_t d0_type_size(d0_type type);

/* NumPy's name, such as "float32". The string is static. */
D0_API const char *d0_type_name(d0_type type);

enum { D0_MAX_RANK = 8 };

/* Row-major extents. Rank 0 is a single value. A row is everything under one index of dims[0]. */
typedef struct d0_shape {
    int rank;
    int64_t dims[D0_MAX_RANK];
} d0_shape;

/* Copies `rank` extents. A rank outside 0 to D0_MAX_RANK gives a shape that every call refuses. */
D0_API d0_shape d0_shape_of(int rank, const int64_t *dims);

/* A timeout, in seconds, that never passes. */
#define D0_FOREVER (-1.0)

/* Tells the caller that dim0 is done with `context` and what it stands for. */
typedef void (*d0_release_fn)(void *context);

#ifdef __cplusplus
} /* extern "C" */
#endif

/* D0_SHAPE(2000, 1000, 100) makes a shape, and D0_SCALAR that of rank 0.
 * `d0_options options = D0_INIT(d0_options);` starts any struct that carries its size. */
#define D0_SCALAR d0_shape_of(0, NULL)
#ifdef __cplusplus
extern "C++" {
template <typename... Dims> inline d0_shape d0_shape_from(Dims... dims)
{
    const int64_t list[] = {static_cast<int64_t>(dims)...};
    return d0_shape_of(static_cast<int>(sizeof...(dims)), list);
}
template <typename Struct> inline Struct d0_sized()
{
    Struct value{};
    value.size = sizeof value;
    return value;
}
}
#define D0_SHAPE(...) d0_shape_from(__VA_ARGS__)
#define D0_INIT(type) d0_sized<type>()
#else
#define D0_SHAPE(...)                                                                              \
    d0_shape_of((int)(sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)),                   \
                (const int64_t[]){__VA_ARGS__})
#define D0_INIT(type) ((type){.size = sizeof(type)})
#endif

#endif
