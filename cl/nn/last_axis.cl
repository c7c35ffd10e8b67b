/* Loops for team rows that are lines of `width` elements. A team shares each line in turn, but with
 * NARROW each member takes whole lines. */

#ifdef NARROW
#define EACH_LINE(line, array) d0_for (line, d0_size(array) / width)
#define EACH_COLUMN(j) for (long j = 0; j < width; j++)
#define ONCE_A_LINE
#define LINE_SUM(j, term)                                                                          \
    ({                                                                                             \
        float so_far = 0;                                                                          \
        EACH_COLUMN (j)                                                                            \
            so_far += (term);                                                                      \
        so_far;                                                                                    \
    })
#define LINE_MAX(j, term)                                                                          \
    ({                                                                                             \
        float so_far = -INFINITY;                                                                  \
        EACH_COLUMN (j)                                                                            \
            so_far = fmax(so_far, (term));                                                         \
        so_far;                                                                                    \
    })
#else
#define EACH_LINE(line, array) for (long line = 0; line < d0_size(array) / width; line++)
#define EACH_COLUMN(j) d0_for (j, width)
#define ONCE_A_LINE d0_once
#define LINE_SUM(j, term) d0_sum(j, width, term)
#define LINE_MAX(j, term) d0_max(j, width, term)
#endif

#define AT(array, j) array[line * width + (j)]
