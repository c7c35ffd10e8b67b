#include "monitor/timeline.h"

#include <stdlib.h>
#include <string.h>

/* Spans come in the order in which their ends are noticed, so they are added up late: the earlier
 * half, once there are this many edges. One that comes later still is taken to overlap with none of
 * those. */
enum { MOST_EDGES = 1 << 15 };

typedef enum strand { KERNELS, TRANSFERS, COMPILING, HOST_WORK, STRANDS } strand;

typedef struct edge {
    double at;
    int32_t device;
    int8_t kind, change;
} edge;

/* The sums up to `now`, and how many spans of each strand last then. */
typedef struct sweep {
    double now;
    int open[STRANDS];
    total_times total;
} sweep;

typedef struct device_sweep {
    double now;
    int open[TRANSFERS + 1];
    device_times times;
} device_sweep;

struct timeline {
    int device_count;
    size_t edge_count;
    edge edges[MOST_EDGES];
    sweep all;
    device_sweep devices[]; /* twice over: the second half is for reading */
};

timeline *d0i_timeline_create(int device_count)
{
    timeline *self = calloc(1, sizeof *self + 2 * (size_t)device_count * sizeof(device_sweep));
    if (self)
        self->device_count = device_count;
    return self;
}

void d0i_timeline_destroy(timeline *self)
{
    free(self);
}

void d0i_timeline_clear(timeline *self)
{
    self->edge_count = 0;
    self->all = (sweep){0};
    memset(self->devices, 0, (size_t)self->device_count * sizeof(device_sweep));
}

/* At one time, starts go first, so that no count is ever negative. */
static int compare_edges(const void *left, const void *right)
{
    const edge *a = left;
    const edge *b = right;
    return a->at != b->at ? (a->at > b->at) - (a->at < b->at) : b->change - a->change;
}

static void cross_on_device(device_sweep *self, edge next)
{
    const double passed = next.at - self->now;
    self->times.kernels += self->open[KERNELS] ? passed : 0;
    self->times.transfers += self->open[TRANSFERS] ? passed : 0;
    self->times.hidden_transfers += self->open[KERNELS] && self->open[TRANSFERS] ? passed : 0;
    self->open[next.kind] += next.change;
    self->now = next.at;
}

static void cross(sweep *self, device_sweep *devices, edge next)
{
    const double passed = next.at - self->now;
    if (self->open[KERNELS])
        self->total.kernels += passed;
    else if (self->open[TRANSFERS] || self->open[HOST_WORK])
        self->total.only_moving += passed;
    else if (self->open[COMPILING])
        self->total.only_compiling += passed;
    self->open[next.kind] += next.change;
    self->now = next.at;
    if (next.kind <= TRANSFERS)
        cross_on_device(&devices[next.device], next);
}

static void add_up(timeline *self, sweep *all, device_sweep *devices, size_t count)
{
    qsort(self->edges, self->edge_count, sizeof(edge), compare_edges);
    for (size_t i = 0; i < count; i++)
        cross(all, devices, self->edges[i]);
}

static strand strand_of(activity what)
{
    return what == ACTIVITY_KERNEL    ? KERNELS
           : what == ACTIVITY_COMPILE ? COMPILING
           : what == ACTIVITY_HOST    ? HOST_WORK
                                      : TRANSFERS;
}

/* The part of a span that the sweep has passed counts for its own device alone. */
static void add_late_part(timeline *self, const span *ended, strand kind)
{
    const double seconds = (ended->end < self->all.now ? ended->end : self->all.now) - ended->start;
    if (kind == KERNELS)
        self->devices[ended->device].times.kernels += seconds;
    else if (kind == TRANSFERS)
        self->devices[ended->device].times.transfers += seconds;
}

void d0i_timeline_add(timeline *self, const span *ended)
{
    const strand kind = strand_of(ended->what);
    total_times *total = &self->all.total;
    if (self->edge_count == MOST_EDGES) {
        add_up(self, &self->all, self->devices, MOST_EDGES / 2);
        self->edge_count = MOST_EDGES / 2;
        memcpy(self->edges, self->edges + MOST_EDGES / 2, MOST_EDGES / 2 * sizeof(edge));
    }
    total->first = total->last == 0 || ended->start < total->first ? ended->start : total->first;
    total->last = ended->end > total->last ? ended->end : total->last;
    if (ended->start < self->all.now)
        add_late_part(self, ended, kind);
    if (ended->end <= self->all.now)
        return;
    const double start = ended->start < self->all.now ? self->all.now : ended->start;
    self->edges[self->edge_count++] = (edge){start, ended->device, (int8_t)kind, 1};
    self->edges[self->edge_count++] = (edge){ended->end, ended->device, (int8_t)kind, -1};
}

void d0i_timeline_read(timeline *self, total_times *total, device_times *by_device)
{
    sweep all = self->all;
    device_sweep *devices = self->devices + self->device_count;
    memcpy(devices, self->devices, (size_t)self->device_count * sizeof *devices);
    add_up(self, &all, devices, self->edge_count);
    *total = all.total;
    for (int i = 0; i < self->device_count; i++)
        by_device[i] = devices[i].times;
}
