/* mpibench CASE [key=value...]: time-bounded MPI micro-benchmarks.
 * README.md defines the cases. MPI errors abort (the default handler). */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD
#define FOR(i, n) for (long i = 0; i < (n); i++)
enum { WINDOW = 64, MAX_THREADS = 64, MAX_WINDOW_BYTES = 64 << 20, KEYS = 1000 };
static const double WARMUP = 0.05, MEASURE = 0.3, BATCH = 0.005; /* seconds */

static int rank, ranks, peer;
static const char *name;
static long size, threads = 1, n, rows = 20, cols = 100;
static long touch, comms, unexpected, get, create, pack, multiple, nonblocking, varied;
static long bytes, skew, fresh, records, any, ssend, probe, test, load, part;
static const struct { const char *key; long *value, min, max; } options[] = {
    {"threads", &threads, 1, MAX_THREADS}, {"n", &n, 1, 1 << 27},
    {"rows", &rows, 1, 1 << 12}, {"cols", &cols, 1, 1 << 15},
    {"touch", &touch, 0, 1}, {"comms", &comms, 0, 1}, {"unexpected", &unexpected, 0, 1},
    {"get", &get, 0, 1}, {"create", &create, 0, 1}, {"pack", &pack, 0, 1},
    {"multiple", &multiple, 0, 1}, {"nonblocking", &nonblocking, 0, 1}, {"varied", &varied, 0, 1},
    {"bytes", &bytes, 1, 1 << 28}, {"skew", &skew, 0, 4095},
    {"fresh", &fresh, 0, 1}, {"records", &records, 0, 1}, {"any", &any, 0, 1}, {"ssend", &ssend, 0, 1},
    {"probe", &probe, 0, 1}, {"test", &test, 0, 1}, {"load", &load, 0, 1}, {"part", &part, 0, 2}};
static char label[256];
static double *src, *dst; /* every payload is an array of doubles */
static long words;        /* size / 8 */

static void require(int ok, const char *why) {
    if (ok) return;
    int up;
    fprintf(stderr, "mpibench %s: %s\n", name, why);
    MPI_Initialized(&up);
    if (up) MPI_Abort(WORLD, 1);
    exit(2);
}

static int is(const char *s) { return !strcmp(name, s); }

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static void report(double value, const char *unit) {
    if (rank) return;
    printf("%s size=%ld ranks=%d threads=%ld %.4f %s\n", label, size, ranks, threads, value, unit);
    fflush(stdout);
}

/* Word i of the data that `owner` sends: never 0, and sums of it are exact. */
static double pattern(long owner, long i) { return (owner + 1) * 65536 + i % 65521; }

/* Page-aligned and written once: owner's pattern, or zeros if owner < 0. */
static double *buffer(long count, long owner) {
    void *p;
    require(!posix_memalign(&p, 4096, count * 8), "out of memory");
    FOR(i, count) ((double *)p)[i] = owner < 0 ? 0 : pattern(owner, i);
    return p;
}

static void buffers(long send, long recv) { src = buffer(send, rank), dst = buffer(recv, -1); }

static void check(const double *p, long count, long owner, long from) {
    FOR(i, count) require(p[i] == pattern(owner, from + i), "wrong payload");
}

/* Seconds per step. A batch starts at one step and is resized to last about
 * BATCH, so a slow implementation runs fewer steps rather than longer. */
static long steps; /* completed so far, warm-up included */
static double measure(void (*step)(void)) {
    long batch = 1, count = 0;
    double total = 0;
    steps = 0;
    FOR(phase, 2) {
        double start = now(), t[2]; /* this batch, this phase */
        count = 0, total = 0;
        do {
            MPI_Barrier(WORLD);
            double t0 = now();
            FOR(i, batch) step(), steps++;
            double t1 = now();
            t[0] = t1 - t0, t[1] = t1 - start;
            MPI_Allreduce(MPI_IN_PLACE, t, 2, MPI_DOUBLE, MPI_MAX, WORLD);
            count += batch, total += t[0];
            /* Long enough to dwarf the barrier's skew when ranks share cores. */
            if (t[0] < BATCH || (batch < 16 && t[0] < MEASURE / 4)) batch *= 2;
            else if (t[0] > MEASURE / 2 && batch > 1) batch /= 2;
        } while (t[1] < (phase ? MEASURE : WARMUP));
    }
    return total / count;
}

/* Point to point: a lane is one sender (rank 0) and one receiver (rank 1). */

typedef struct {
    _Alignas(128) MPI_Comm comm;
    int tag;
    long window, stride, rounds; /* stride: words between the window's slots */
    double *src, *dst, sum, deadline;
    pthread_t thread;
} lane;
static lane lanes[MAX_THREADS];

static void put(const void *p, long bytes, int tag, MPI_Comm c) { MPI_Send(p, bytes, MPI_BYTE, peer, tag, c); }
static void take(void *p, long bytes, int tag, MPI_Comm c) {
    MPI_Recv(p, bytes, MPI_BYTE, peer, tag, c, MPI_STATUS_IGNORE);
}

/* One round trip. If `last`, rank 1 answers with an empty message to end the
 * lane. Returns whether the lane has ended. */
static int pingpong(lane *l, int last) {
    if (rank) {
        take(l->dst, size, l->tag, l->comm);
        put(l->src, last ? 0 : size, l->tag, l->comm);
        return last;
    }
    MPI_Status status;
    int bytes = 1;
    put(l->src, size, l->tag, l->comm);
    MPI_Recv(l->dst, size, MPI_BYTE, peer, l->tag, l->comm, &status);
    if (l->deadline) MPI_Get_count(&status, MPI_BYTE, &bytes);
    return !bytes;
}

/* One window, then a one-byte acknowledgement that carries rank 1's `last`. */
static int stream(lane *l, int last) {
    MPI_Request req[WINDOW];
    MPI_Status *ignore = MPI_STATUSES_IGNORE;
    char ack = last;
    FOR(w, l->window) {
        double *p = (rank ? l->dst : l->src) + w * l->stride;
        if (touch && !rank) for (long i = 0; i < words; i += 8) p[i] = steps % 1024 + 1;
        if (rank) MPI_Irecv(p, size, MPI_BYTE, peer, l->tag, l->comm, &req[w]);
        else MPI_Isend(p, size, MPI_BYTE, peer, l->tag, l->comm, &req[w]);
    }
    if (touch && rank) FOR(w, l->window) {
        const double *p = l->dst + w * l->stride;
        int64_t sum = 0;
        MPI_Wait(&req[w], MPI_STATUS_IGNORE);
        for (long i = 0; i < words; i += 8) sum += (int64_t)p[i];
        l->sum += sum;
    }
    else MPI_Waitall(l->window, req, ignore);
    if (rank) put(&ack, 1, l->tag, l->comm);
    else take(&ack, 1, l->tag, l->comm);
    return ack;
}

static int (*exchange)(lane *, int);
static pthread_barrier_t gate;

static void lane_step(void) { exchange(lanes, 0); }

static void *lane_thread(void *arg) {
    lane *l = arg;
    pthread_barrier_wait(&gate);
    /* Rank 1 reads the clock every round until rounds prove quick, then every 16th. */
    for (l->rounds = 1; !exchange(l, rank && (l->rounds < 1024 || l->rounds % 16 == 0) && now() > l->deadline);)
        l->rounds++;
    return NULL;
}

/* Seconds per round, all lanes' rounds counted together. */
static double measure_threads(void) {
    double elapsed = 0, rounds = 0;
    pthread_barrier_init(&gate, NULL, threads + 1);
    FOR(phase, 2) {
        FOR(t, threads) require(!pthread_create(&lanes[t].thread, NULL, lane_thread, &lanes[t]), "no thread");
        MPI_Barrier(WORLD);
        double start = now();
        FOR(t, threads) lanes[t].deadline = start + (phase ? MEASURE : WARMUP);
        pthread_barrier_wait(&gate);
        FOR(t, threads) pthread_join(lanes[t].thread, NULL);
        elapsed = now() - start;
    }
    pthread_barrier_destroy(&gate);
    FOR(t, threads) rounds += lanes[t].rounds;
    return elapsed / rounds;
}

static long window_size(void) { return MAX_WINDOW_BYTES / size < WINDOW ? MAX_WINDOW_BYTES / size : WINDOW; }

static void p2p(void) {
    int ping = is("latency") || is("mtlatency"), threaded = !strncmp(name, "mt", 2);
    long window = ping ? 1 : window_size();
    long stride = is("bandwidth") && !touch ? 0 : words, span = (window - 1) * stride + words;
    exchange = ping ? pingpong : stream;
    FOR(t, threads) {
        lanes[t] = (lane){.comm = WORLD, .tag = t, .window = window, .stride = stride,
                          .src = buffer(span, 2 * t + rank), .dst = buffer(span, -1)};
        if (comms) MPI_Comm_dup(WORLD, &lanes[t].comm);
    }
    double round = threaded ? measure_threads() : measure(lane_step);
    FOR(t, threads) {
        lane *l = &lanes[t];
        if (threaded && ping) l->deadline = 0, pingpong(l, 0); /* its only answer may have been empty */
        if (touch && rank) {
            FOR(s, steps) l->sum -= (s % 1024 + 1) * window * ((words + 7) / 8);
            require(l->sum == 0, "wrong checksum");
            FOR(i, span) if (i % words % 8) check(l->dst + i, 1, 0, i);
        } else if (ping || rank) check(l->dst, span, 2 * t + peer, 0);
        if (comms) MPI_Comm_free(&l->comm);
        free(l->src), free(l->dst);
    }
    if (ping) report(round * threads / 2 * 1e6, "us");
    else if (is("bandwidth")) report(window * size / round / 1e9, "GB/s");
    else report(window / round / 1e6, "Mmsg/s");
}

static MPI_Request *reqs;
static void match_step(void) {
    if (rank == 0) {
        if (!unexpected) take(NULL, 0, n, WORLD);
        for (long i = n - 1; i >= 0; i--) MPI_Isend(src + i * words, size, MPI_BYTE, peer, i, WORLD, &reqs[i]);
        if (unexpected) put(NULL, 0, n, WORLD), take(NULL, 0, n, WORLD);
    } else {
        if (unexpected) take(NULL, 0, n, WORLD);
        FOR(i, n) MPI_Irecv(dst + i * words, size, MPI_BYTE, peer, i, WORLD, &reqs[i]);
        put(NULL, 0, n, WORLD);
    }
    MPI_Status *ignore = MPI_STATUSES_IGNORE;
    MPI_Waitall(n, reqs, ignore);
}
static void match(void) {
    if (!n) n = 100;
    require(n <= 32767, "n exceeds the portable tag range");
    buffers(n * words, n * words);
    require((reqs = malloc(n * sizeof *reqs)) != NULL, "out of memory");
    double t = measure(match_step);
    if (rank) check(dst, n * words, 0, 0);
    free(reqs);
    report(t / n * 1e9, "ns");
}

/* Progress: what arrives while the sender computes. */

static void compute(double seconds) {
    static volatile uint64_t state;
    for (double end = now() + seconds; now() < end;) FOR(i, 256) state = state * 6364136223846793005u + 1;
}

/* On rank 0, seconds from its first Isend until rank 1 has the last. The opening
 * handshake leaves both ranks awake and the receives posted. */
static double delivery_round(long count, double seconds) {
    enum { DATA, SIGNAL };
    MPI_Request req[WINDOW];
    MPI_Status *ignore = MPI_STATUSES_IGNORE;
    double start, end;
    if (rank) {
        take(NULL, 0, SIGNAL, WORLD);
        FOR(i, count) MPI_Irecv(dst + i * words, size, MPI_BYTE, peer, DATA, WORLD, &req[i]);
        put(NULL, 0, SIGNAL, WORLD);
        MPI_Waitall(count, req, ignore);
        end = now();
        put(&end, sizeof end, SIGNAL, WORLD);
        return 0;
    }
    put(NULL, 0, SIGNAL, WORLD), take(NULL, 0, SIGNAL, WORLD);
    start = now();
    FOR(i, count) MPI_Isend(src + i * words, size, MPI_BYTE, peer, DATA, WORLD, &req[i]);
    compute(seconds);
    MPI_Waitall(count, req, ignore);
    take(&end, sizeof end, SIGNAL, WORLD);
    return end - start;
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* The median of `rounds` rounds, after `warmup` more. */
static double delivery(long count, double seconds, long warmup, long rounds) {
    double t[rounds];
    buffers(count * words, count * words);
    FOR(i, warmup) delivery_round(count, seconds);
    FOR(i, rounds) t[i] = delivery_round(count, seconds);
    if (rank) check(dst, count * words, 0, 0);
    qsort(t, rounds, sizeof *t, ascending);
    return t[rounds / 2];
}

static void burst(void) { report(delivery(window_size(), 0.005, 10, 61) * 1e6, "us"); }
static void overlap(void) { report(delivery(1, 0.2, 1, 3) * 1e3, "ms"); }

static MPI_Win win;
static void rma_step(void) {
    if (rank) return;
    if (get) MPI_Get(dst, size, MPI_BYTE, 1, 0, size, MPI_BYTE, win);
    else MPI_Put(src, size, MPI_BYTE, 1, 0, size, MPI_BYTE, win);
    MPI_Win_flush(1, win);
}
static void rma(void) {
    double *base;
    buffers(words, words);
    if (create) MPI_Win_create(base = buffer(words, -1), size, 1, MPI_INFO_NULL, WORLD, &win);
    else MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_lock_all(0, win);
    memcpy(base, src, size);
    MPI_Win_sync(win);
    double t = measure(rma_step);
    MPI_Win_sync(win);
    if (rank != get) check(get ? dst : base, words, peer, 0);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    if (create) free(base);
    report(t * 1e6, "us");
}

/* Collectives. */

static MPI_Request started;
#define PLAY(call, start, ...) \
    (nonblocking ? start(__VA_ARGS__, &started), MPI_Wait(&started, MPI_STATUS_IGNORE) : call(__VA_ARGS__))

/* Equal blocks, for the variable-count forms. */
static int *counts, *offsets;
static void lay(long count) {
    counts = realloc(counts, ranks * sizeof(int)), offsets = realloc(offsets, ranks * sizeof(int));
    require(counts && offsets, "out of memory");
    FOR(r, ranks) counts[r] = count, offsets[r] = r * count;
}

static void barrier_step(void) { PLAY(MPI_Barrier, MPI_Ibarrier, WORLD); }
static void barrier(void) { size = 0, report(measure(barrier_step) * 1e6, "us"); }

static void bcast_step(void) { PLAY(MPI_Bcast, MPI_Ibcast, dst, size, MPI_BYTE, steps % ranks, WORLD); }
static void bcast(void) {
    dst = buffer(words, rank ? -1 : 0);
    double t = measure(bcast_step);
    check(dst, words, 0, 0);
    report(t * 1e6, "us");
}

static void allreduce_step(void) { PLAY(MPI_Allreduce, MPI_Iallreduce, src, dst, words, MPI_DOUBLE, MPI_SUM, WORLD); }
static void reduce_step(void) { PLAY(MPI_Reduce, MPI_Ireduce, src, dst, words, MPI_DOUBLE, MPI_SUM, steps % ranks, WORLD); }
static void scan_step(void) { PLAY(MPI_Scan, MPI_Iscan, src, dst, words, MPI_DOUBLE, MPI_SUM, WORLD); }
static void reducescatter_step(void) {
    if (varied) PLAY(MPI_Reduce_scatter, MPI_Ireduce_scatter, src, dst, counts, MPI_DOUBLE, MPI_SUM, WORLD);
    else PLAY(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, src, dst, words, MPI_DOUBLE, MPI_SUM, WORLD);
}
static void reduction(void) {
    int cut = is("reducescatter"), n = is("scan") ? rank + 1 : ranks;
    long from = cut * rank * words;
    buffers(cut ? ranks * words : words, words), lay(words);
    double t = measure(cut ? reducescatter_step : is("scan") ? scan_step : is("reduce") ? reduce_step : allreduce_step);
    if (!is("reduce") || rank == 0)
        FOR(i, words) require(dst[i] == (pattern(0, from + i) + pattern(n - 1, from + i)) * n / 2, "wrong sum");
    report(t * 1e6, "us");
}

static void allgather_step(void) {
    if (varied) PLAY(MPI_Allgatherv, MPI_Iallgatherv, src, size, MPI_BYTE, dst, counts, offsets, MPI_BYTE, WORLD);
    else PLAY(MPI_Allgather, MPI_Iallgather, src, size, MPI_BYTE, dst, size, MPI_BYTE, WORLD);
}
static void alltoall_step(void) {
    if (varied) PLAY(MPI_Alltoallv, MPI_Ialltoallv, src, counts, offsets, MPI_BYTE, dst, counts, offsets, MPI_BYTE, WORLD);
    else PLAY(MPI_Alltoall, MPI_Ialltoall, src, size, MPI_BYTE, dst, size, MPI_BYTE, WORLD);
}
static void gather_step(void) {
    if (varied) PLAY(MPI_Gatherv, MPI_Igatherv, src, size, MPI_BYTE, dst, counts, offsets, MPI_BYTE, steps % ranks, WORLD);
    else PLAY(MPI_Gather, MPI_Igather, src, size, MPI_BYTE, dst, size, MPI_BYTE, steps % ranks, WORLD);
}
static void blocks(void) {
    int all = is("alltoall");
    buffers(all ? ranks * words : words, ranks * words), lay(size);
    double t = measure(all ? alltoall_step : is("gather") ? gather_step : allgather_step);
    if (!is("gather") || rank == 0) FOR(r, ranks) check(dst + r * words, words, r, all * rank * words);
    report(t * 1e6, "us");
}

static void scatter_step(void) {
    if (varied) PLAY(MPI_Scatterv, MPI_Iscatterv, src, counts, offsets, MPI_BYTE, dst, size, MPI_BYTE, steps % ranks, WORLD);
    else PLAY(MPI_Scatter, MPI_Iscatter, src, size, MPI_BYTE, dst, size, MPI_BYTE, steps % ranks, WORLD);
}
static void scatter(void) {
    src = buffer(ranks * words, 0), dst = buffer(words, -1), lay(size);
    double t = measure(scatter_step);
    check(dst, words, 0, rank * words);
    report(t * 1e6, "us");
}

static MPI_Comm comm;
static int splitting;
static void comm_new(void) {
    if (splitting) MPI_Comm_split(WORLD, rank % 2, ranks - rank, &comm);
    else MPI_Comm_dup(WORLD, &comm);
}
static void comm_step(void) { comm_new(), MPI_Comm_free(&comm); }
static void newcomm(void) {
    int r;
    splitting = is("split"), size = 0;
    double t = measure(comm_step);
    comm_new(), MPI_Comm_rank(comm, &r), MPI_Comm_free(&comm);
    require(r == (splitting ? (ranks - 1 - rank) / 2 : rank), "wrong rank");
    report(t * 1e6, "us");
}

/* Local operations. */

static int keys[KEYS];
static void *values[KEYS];
static void attr_step(void) {
    int found;
    FOR(i, KEYS) MPI_Comm_get_attr(WORLD, keys[i], &values[i], &found);
}
static void attr(void) {
    FOR(i, KEYS) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keys[i], NULL);
        MPI_Comm_set_attr(WORLD, keys[i], &keys[i]);
    }
    double t = measure(attr_step);
    FOR(i, KEYS) {
        require(values[i] == &keys[i], "wrong attribute");
        MPI_Comm_delete_attr(WORLD, keys[i]), MPI_Comm_free_keyval(&keys[i]);
    }
    size = 0, report(t / KEYS * 1e9, "ns");
}

static MPI_Datatype column;
static void typedcopy_step(void) {
    int at = 0;
    if (pack) MPI_Pack(src, cols, column, dst, size, &at, MPI_COMM_SELF);
    else MPI_Sendrecv(src, cols, column, 0, 0, dst, rows * cols, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}
static void typedcopy(void) {
    MPI_Datatype vector;
    MPI_Type_vector(rows, 1, cols, MPI_DOUBLE, &vector);
    MPI_Type_create_resized(vector, 0, 8, &column);
    MPI_Type_commit(&column);
    size = rows * cols * 8, buffers(rows * cols, rows * cols);
    double t = measure(typedcopy_step);
    FOR(c, cols) FOR(r, rows) check(dst + c * rows + r, 1, rank, r * cols + c);
    MPI_Type_free(&column), MPI_Type_free(&vector);
    report(t * 1e6, "us");
}

static void reducelocal_step(void) { MPI_Reduce_local(src, dst, n, MPI_DOUBLE, MPI_SUM); }
static void reducelocal(void) {
    if (!n) n = 10;
    size = n * 8, buffers(n, n);
    double t = measure(reducelocal_step);
    FOR(i, n) require(dst[i] == steps * src[i], "wrong sum");
    report(t * 1e9, "ns");
}

#include "traffic.h"

static void startup(void) {}

#define FIXED " size nonblocking "
#define VARIED " size nonblocking varied "
static const struct { const char *name; void (*run)(void); int pair; const char *keys; } cases[] = {
    {"latency", p2p, 1, " size "}, {"rate", p2p, 1, " size "}, {"bandwidth", p2p, 1, " size touch "},
    {"mtrate", p2p, 1, " size threads comms "}, {"mtlatency", p2p, 1, " size threads comms "},
    {"match", match, 1, " size n unexpected "}, {"rma", rma, 1, " size get create "},
    {"burst", burst, 1, " size "}, {"overlap", overlap, 1, " size "},
    {"barrier", barrier, 0, " nonblocking "}, {"bcast", bcast, 0, FIXED}, {"allreduce", reduction, 0, FIXED},
    {"reduce", reduction, 0, FIXED}, {"scan", reduction, 0, FIXED}, {"reducescatter", reduction, 0, VARIED},
    {"gather", blocks, 0, VARIED}, {"scatter", scatter, 0, VARIED},
    {"allgather", blocks, 0, VARIED}, {"alltoall", blocks, 0, VARIED},
    {"dup", newcomm, 0, ""}, {"split", newcomm, 0, ""}, {"attr", attr, 0, ""},
    {"typedcopy", typedcopy, 0, " rows cols pack "}, {"reducelocal", reducelocal, 0, " n "},
    {"echo", traffic, 1, TRAFFIC_KEYS}, {"ring", traffic, 0, TRAFFIC_KEYS}, {"incast", traffic, 0, TRAFFIC_KEYS},
    {"halo", halo, 0, " rows cols part "}, {"startup", startup, 0, ""}};

static long number(const char *s, long min, long max) {
    char *end;
    long v = strtol(s, &end, 10);
    require(end > s && !*end && v >= min && v <= max, "bad option value");
    return v;
}

int main(int argc, char **argv) {
    long c = -1, sizes[32] = {8}, nsizes = 1;
    name = argc > 1 ? argv[1] : "";
    FOR(i, (long)(sizeof cases / sizeof *cases)) if (is(cases[i].name)) c = i;
    require(c >= 0, "usage: mpibench CASE [key=value...]");
    strcpy(label, name);
    for (int a = 2; a < argc; a++) {
        char *key = argv[a], *value = strchr(key, '='), word[32];
        require(value != NULL, "options are key=value");
        *value++ = 0;
        snprintf(word, sizeof word, " %s ", key);
        require(strstr(cases[c].keys, word) || !strcmp(key, "multiple"), "unknown option");
        if (!strcmp(key, "size")) {
            nsizes = 0;
            for (char *s = strtok(value, ","); s; s = strtok(NULL, ",")) {
                require(nsizes < 32, "too many sizes");
                sizes[nsizes] = number(s, 8, MAX_WINDOW_BYTES);
                require(sizes[nsizes++] % 8 == 0, "size must be a multiple of 8");
            }
            require(nsizes > 0, "bad option value");
        }
        FOR(i, (long)(sizeof options / sizeof *options)) if (!strcmp(key, options[i].key)) {
            long v = *options[i].value = number(value, options[i].min, options[i].max);
            size_t used = strlen(label);
            if (v && options[i].value != &threads) snprintf(label + used, sizeof label - used, "/%s=%ld", key, v);
        }
    }
    int level = multiple || !strncmp(name, "mt", 2) ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    MPI_Init_thread(NULL, NULL, level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    require(provided >= level, "no MPI_THREAD_MULTIPLE");
    require(!cases[c].pair || ranks == 2, "needs exactly 2 ranks");
    peer = 1 - rank;
    FOR(i, nsizes) {
        size = sizes[i], words = size / 8;
        cases[c].run();
        free(src), free(dst), src = dst = NULL;
    }
    MPI_Finalize();
    return 0;
}
