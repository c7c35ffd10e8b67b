#include "box.h"

#include <string.h>

typedef struct loop_axis {
    int64_t count, target_step, source_step;
} loop_axis;

strides d0io_strides(int rank, const int64_t *extent, const int *order, size_t element_bytes)
{
    strides result = {{0}};
    int64_t step = (int64_t)element_bytes;
    for (int i = rank - 1; i >= 0; i--) {
        const int axis = order ? order[i] : i;
        result.of[axis] = step;
        step *= extent[axis];
    }
    return result;
}

bool d0io_strides_agree(const d0_shape *box, const strides *a, const strides *b)
{
    for (int axis = 0; axis < box->rank; axis++)
        if (box->dims[axis] > 1 && a->of[axis] != b->of[axis])
            return false;
    return true;
}

/* Runs of `piece` to `run` bytes, by moves of a size that the compiler knows; the last overlaps. */
static inline __attribute__((always_inline)) void
copy_in_pieces(char *target, const char *source, loop_axis line, size_t run, size_t piece)
{
    for (int64_t i = 0; i < line.count; i++) {
        char *to = target + i * line.target_step;
        const char *from = source + i * line.source_step;
        for (size_t at = 0; at + piece < run; at += piece)
            memcpy(to + at, from + at, piece);
        memcpy(to + run - piece, from + run - piece, piece);
    }
}

static void copy_line(char *target, const char *source, loop_axis line, size_t run)
{
    enum { LONG_RUN = 512 };
    if (run >= LONG_RUN)
        copy_in_pieces(target, source, line, run, run);
    else if (run >= 32)
        copy_in_pieces(target, source, line, run, 32);
    else if (run >= 8)
        copy_in_pieces(target, source, line, run, 8);
    else if (run >= 4)
        copy_in_pieces(target, source, line, run, 4);
    else if (run >= 2)
        copy_in_pieces(target, source, line, run, 2);
    else
        copy_in_pieces(target, source, line, 1, 1);
}

/* In strips of `strip` along `line`, so that a transposition reads each cache line only once. */
static void copy_plane(char *target, const char *source, loop_axis across, loop_axis line,
                       int64_t strip, size_t run)
{
    for (int64_t first = 0; first < line.count; first += strip) {
        loop_axis part = line;
        part.count = smaller(strip, line.count - first);
        for (int64_t i = 0; i < across.count; i++)
            copy_line(target + first * line.target_step + i * across.target_step,
                      source + first * line.source_step + i * across.source_step, part, run);
    }
}

/* Gives at least two axes, the fastest first, without those that *run takes in. */
static int plan_loops(loop_axis *loops, size_t *run, const strides *target, const strides *source,
                      const d0_shape *box)
{
    int count = 0;
    for (int axis = box->rank - 1; axis >= 0; axis--) {
        const loop_axis next = {box->dims[axis], target->of[axis], source->of[axis]};
        if (count == 0 && next.target_step == (int64_t)*run && next.source_step == (int64_t)*run)
            *run *= (size_t)next.count;
        else if (next.count > 1)
            loops[count++] = next;
    }
    while (count < 2)
        loops[count++] = (loop_axis){.count = 1};
    return count;
}

void d0io_copy_box(char *target, const strides *target_strides, const char *source,
                   const strides *source_strides, const d0_shape *box, size_t element_bytes)
{
    enum { TRANSPOSED_STRIP = 32 };
    loop_axis loops[D0_MAX_RANK];
    size_t run = element_bytes;
    const int count = plan_loops(loops, &run, target_strides, source_strides, box);
    int64_t strip = loops[0].count;
    for (int i = 1; i < count; i++) {
        if (loops[i].count > 1 && loops[i].source_step < loops[0].source_step &&
            loops[i].source_step <= loops[1].source_step) {
            const loop_axis closest_in_source = loops[i];
            loops[i] = loops[1];
            loops[1] = closest_in_source;
            strip = TRANSPOSED_STRIP;
        }
    }

    int64_t index[D0_MAX_RANK] = {0};
    for (int carried = 0; carried < count;) {
        int64_t target_offset = 0, source_offset = 0;
        for (int i = 2; i < count; i++) {
            target_offset += index[i] * loops[i].target_step;
            source_offset += index[i] * loops[i].source_step;
        }
        copy_plane(target + target_offset, source + source_offset, loops[1], loops[0], strip, run);
        for (carried = 2; carried < count && ++index[carried] == loops[carried].count; carried++)
            index[carried] = 0;
    }
}

void d0io_repeat(char *target, int64_t count, const void *value, size_t element_bytes)
{
    enum { CACHED_BYTES = 16 * KIB };
    const int64_t bytes = count * (int64_t)element_bytes;
    memcpy(target, value, element_bytes);
    for (int64_t done = (int64_t)element_bytes, step = 0; done < bytes; done += step) {
        step = smaller(smaller(done, CACHED_BYTES), bytes - done);
        memcpy(target + done, target, (size_t)step);
    }
}
