/* What a format implements to be written. Arguments have been checked by the time they get here,
 * and the functions of one output are called one at a time. */
#ifndef D0IO_WRITER_H
#define D0IO_WRITER_H

#include "json.h"
#include "pool.h"

typedef struct written_member {
    const char *key; /* UTF-8, and unlike the others; NULL only for an output's sole member */
    d0_type type;
    d0_shape shape;
    /* From d0_writer_add: each row comes once, in order, in windows that ignore the grain, and all
     * before the next such member's. Otherwise rows come in any order, perhaps again, and are read
     * back. Either way every row has come before the commit. */
    bool in_order;
    int64_t first_row, rows; /* that this rank writes, and for which the above holds */
    int64_t grain;           /* the format's to set: rows that are best written together */
    void *state;             /* the format's to set, and to free */
} written_member;

typedef struct destination {
    const char *path;
    d0_save_options options; /* with the format settled; progress is not the format's job */
    pool *pool;
    json_t *metadata; /* an object of strings */
    written_member **members;
    int64_t member_count;
    bool is_guest; /* rank 0 has made the output, and writes all that is not rows */
    void *state;   /* the format's */
} destination;

/* What lets another rank find an output that has yet to be committed. */
typedef struct draft_name {
    char chars[64];
} draft_name;

typedef struct format_writer {
    bool takes_metadata;
    /* Refuses options that do not suit the format, and a path that cannot be written. */
    d0_status (*open)(destination *output);
    /* On rank 0, before any member. Leaves `name` empty if the output is written in place. */
    d0_status (*publish)(draft_name *name, destination *output);
    /* On the other ranks, instead of open. */
    d0_status (*attach)(destination *output, const draft_name *name);
    /* Accepts or refuses a member, which then joins output->members at the same address. */
    d0_status (*add)(destination *output, written_member *added);
    /* Called once, when all members and metadata are known, before any of the three below. */
    d0_status (*begin)(destination *output);
    /* Neither is called for no bytes. Only rows that were written are read. */
    d0_status (*write)(destination *output, written_member *target, int64_t first_row, int64_t rows,
                       const void *data);
    d0_status (*read)(destination *output, written_member *source, int64_t first_row, int64_t rows,
                      void *data);
    /* Once every rank has written its rows: completes this rank's part. */
    d0_status (*finish)(destination *output);
    /* Puts the output in place. Not called on a guest, or once any of the above has failed. */
    d0_status (*commit)(destination *output);
    /* Always the last call, even if open failed. Removes whatever has not been committed. */
    void (*release)(destination *output);
} format_writer;

extern const format_writer d0io_npy_writer, d0io_npz_writer, d0io_safetensors_writer;
extern const format_writer d0io_zarr_writer; /* both versions */

#endif
