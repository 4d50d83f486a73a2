/* The cases of mpibench.c that talk as programs do: echo, ring, incast and halo. */
#include <stdatomic.h>
#include <stddef.h>

#define TRAFFIC_KEYS " bytes skew fresh records any ssend probe test load "
enum { INCAST_WINDOW = 16, SCRAP = 1024 };

typedef struct { double weight; int32_t from, to; } record;
static MPI_Datatype element;
static long count, width; /* a message's elements, and their size */
static char *out, *in;

/* Byte i of what `owner` sends. */
static char stamp(long owner, long i) { return 1 + (owner + i) % 127; }

static char *message(long owner) {
    char *p = (char *)buffer((count + skew) * width / 8 + 1, -1) + skew * width;
    if (owner >= 0) FOR(i, count * width) p[i] = stamp(owner, i);
    return p;
}

static void await(MPI_Request *r) {
    if (!test) MPI_Wait(r, MPI_STATUS_IGNORE);
    else for (int done = 0; !done;) MPI_Test(r, &done, MPI_STATUS_IGNORE);
}

/* Replaces the receive buffer, if the options say so. */
static void renew(int zeroed) {
    static char *last;
    if (!fresh && !probe) return;
    free(last);
    require((in = last = zeroed ? calloc(count, width) : malloc(count * width)) != NULL, "out of memory");
}

static void emit(int to) { (ssend ? MPI_Ssend : MPI_Send)(out, count, element, to, 0, WORLD); }

static void post(int from, MPI_Request *r) {
    renew(1);
    MPI_Irecv(in, count, element, any ? MPI_ANY_SOURCE : from, any ? MPI_ANY_TAG : 0, WORLD, r);
}

static void absorb(int from) {
    int tag = any ? MPI_ANY_TAG : 0;
    if (any) from = MPI_ANY_SOURCE;
    if (probe) {
        MPI_Message m;
        MPI_Status status;
        int length;
        MPI_Mprobe(from, tag, WORLD, &m, &status);
        MPI_Get_count(&status, element, &length);
        renew(0);
        MPI_Mrecv(in, length, element, &m, MPI_STATUS_IGNORE);
    } else if (test) {
        MPI_Request r;
        post(from, &r), await(&r);
    } else {
        renew(1);
        MPI_Recv(in, count, element, from, tag, WORLD, MPI_STATUS_IGNORE);
    }
}

static void echo_step(void) {
    if (rank) absorb(0), emit(0);
    else emit(1), absorb(1);
}

static void ring_step(void) {
    MPI_Request r;
    post((rank + ranks - 1) % ranks, &r), emit((rank + 1) % ranks), await(&r);
}

static void incast_step(void) {
    FOR(w, INCAST_WINDOW) {
        if (rank) emit(0);
        else FOR(i, ranks - 1) absorb(i + 1);
    }
    if (rank) MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    else FOR(i, ranks - 1) MPI_Send(NULL, 0, MPI_BYTE, i + 1, 0, WORLD);
}

static atomic_int resting;
static void *churn(void *unused) {
    static char *volatile scrap;
    while (!resting) compute(1e-6), free(scrap), scrap = calloc(1, SCRAP);
    return unused;
}

static void traffic(void) {
    int lengths[] = {1, 2}, echo = is("echo"), ring = is("ring");
    MPI_Aint offsets[] = {offsetof(record, weight), offsetof(record, from)};
    MPI_Datatype fields[] = {MPI_DOUBLE, MPI_INT32_T};
    pthread_t thread;
    require(ranks > 1, "needs at least 2 ranks");
    element = MPI_BYTE, width = records ? sizeof(record) : 1;
    count = ((bytes ? bytes : 8) + width - 1) / width;
    if (records) MPI_Type_create_struct(2, lengths, offsets, fields, &element), MPI_Type_commit(&element);
    out = message(ring || echo ? rank : 1), in = message(-1);
    if (load) require(!pthread_create(&thread, NULL, churn, NULL), "no thread");
    double t = measure(echo ? echo_step : ring ? ring_step : incast_step);
    if (load) resting = 1, pthread_join(thread, NULL);
    if (ring || echo || !rank)
        FOR(i, count * width) require(in[i] == stamp(ring || echo ? (rank + ranks - 1) % ranks : 1, i), "wrong payload");
    if (records) MPI_Type_free(&element);
    size = 0, report(t * 1e6 / (echo ? 2 : ring ? 1 : INCAST_WINDOW * (ranks - 1)), "us");
}

/* Seconds of this rank's steps, by `part`. */
static double spent[3];
static void halo_step(void) {
    MPI_Request req[4];
    MPI_Status *ignore = MPI_STATUSES_IGNORE;
    int up = (rank + ranks - 1) % ranks, down = (rank + 1) % ranks;
    double t0 = part ? now() : 0, *swap;
    MPI_Irecv(src, cols, MPI_DOUBLE, up, 0, WORLD, &req[0]);
    MPI_Irecv(src + (rows + 1) * cols, cols, MPI_DOUBLE, down, 1, WORLD, &req[1]);
    MPI_Isend(src + rows * cols, cols, MPI_DOUBLE, down, 0, WORLD, &req[2]);
    MPI_Isend(src + cols, cols, MPI_DOUBLE, up, 1, WORLD, &req[3]);
    MPI_Waitall(4, req, ignore);
    double t1 = part ? now() : 0;
    for (long r = 1; r <= rows; r++) {
        const double *row = src + r * cols;
        for (long c = 1; c < cols - 1; c++)
            dst[r * cols + c] = (row[c - cols] + row[c + cols] + row[c - 1] + row[c + 1]) / 4;
    }
    swap = src, src = dst, dst = swap;
    if (part) spent[1] += now() - t1, spent[2] += t1 - t0;
}
static void halo(void) {
    size = cols * 8, src = buffer((rows + 2) * cols, -1), dst = buffer((rows + 2) * cols, -1);
    /* A field that rises along each row stays as it is, if every ghost row arrives. */
    FOR(i, rows * cols) src[cols + i] = dst[cols + i] = 1 + i % cols;
    double t = measure(halo_step);
    FOR(i, rows * cols) require(src[cols + i] == 1 + i % cols, "wrong field");
    report((part ? spent[part] / steps : t) * 1e6, "us");
}
