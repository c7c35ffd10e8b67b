/* Files as a command line names them: FILE or FILE:KEY, where both parts may hold colons. These
 * functions cut the word in two, and keep pointers into it. */
#ifndef TOOLS_COMMON_OPERAND_H
#define TOOLS_COMMON_OPERAND_H

#include <dim0/io.h>

typedef struct operand {
    const char *path;
    const char *key; /* or NULL */
} operand;

/* FILE is the longest part that exists, or else the whole word. */
operand input_operand(char *word);

/* Opens an output and defers interrupts: see interrupt.h. A KEY can follow only the extension of a
 * format with names. It is refused if the old file has other members, as they would be lost, except
 * that an array of a Zarr group is replaced by itself. */
d0_status output_open(d0_writer **writer, const char **key, char *word,
                      const d0_save_options *options);

/* Sets the error, and returns its status. */
d0_status output_would_lose(const char *path, const char *key, const char *advice);

#endif
