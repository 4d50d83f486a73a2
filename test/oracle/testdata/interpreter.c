/* interpreter DIR: runs DIR/program.RANK and writes DIR/record.RANK.
 * A line is a name and its arguments, which are read in the order written here.
 * MPI errors abort (the default handler). */
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FOR(i, n) for (int i = 0; i < (n); i++)
#define IS(s) !strcmp(name, s)
#define WORD MPI_INT64_T
enum { MOST = 256 }; /* of communicators, requests and entries of a list */

static FILE *in, *out;
static char name[32];
static uint64_t *src, *dst;
static int words, posted, receiving[MOST];
static MPI_Comm comms[MOST];
static MPI_Request requests[MOST];
static MPI_Op composition;

static int next(void) {
    int v;
    if (fscanf(in, "%d", &v) != 1) MPI_Abort(MPI_COMM_WORLD, 2);
    return v;
}
static void list(int *v) { for (int n = next(); n; n--) *v++ = next(); }
static int source(void) { int r = next(); return r == -1 ? MPI_ANY_SOURCE : r; }
static int tag(void) { int t = next(); return t == -1 ? MPI_ANY_TAG : t; }

static void record(const MPI_Status *s) {
    int count;
    MPI_Get_elements(s, WORD, &count);
    fprintf(out, "status %d %d %d\n", s->MPI_SOURCE, s->MPI_TAG, count);
}

/* A layout is one element of the type that this returns, at the array's start. */
static MPI_Datatype layout(void) {
    int a[MOST], b[MOST], c[MOST], base = next(), kind = next(), n = next();
    MPI_Datatype inner, repeated, placed;
    list(a), list(b), list(c);
    switch (kind) {
    case 0: case 1: MPI_Type_contiguous(n, WORD, &inner); break;
    case 2: MPI_Type_vector(n, a[0], b[0], WORD, &inner); break;
    case 3: MPI_Type_indexed(n, b, a, WORD, &inner); break;
    default: MPI_Type_create_subarray(n, a, c, b, MPI_ORDER_C, WORD, &inner);
    }
    int count = next(), stride = next();
    MPI_Type_create_hvector(count, 1, stride * 8L, inner, &repeated);
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){base * 8L}, repeated, &placed);
    MPI_Type_free(&inner), MPI_Type_free(&repeated), MPI_Type_commit(&placed);
    return placed;
}

/* A word is the map x -> high * x + low. Composing them does not commute. */
static void compose(void *first, void *second, int *n, MPI_Datatype *type) {
    uint64_t *a = first, *b = second;
    (void)type;
    FOR(i, *n) b[i] = ((a[i] >> 32) * (b[i] >> 32)) << 32 | (uint32_t)((b[i] >> 32) * a[i] + b[i]);
}

static void point_to_point(MPI_Comm c) {
    int peer = source(), t = tag();
    MPI_Status s;
    if (IS("probe")) {
        MPI_Probe(peer, t, c, &s), record(&s);
        return;
    }
    MPI_Datatype type = layout();
    if (IS("send")) MPI_Send(src, 1, type, peer, t, c);
    else if (IS("recv")) MPI_Recv(dst, 1, type, peer, t, c, &s), record(&s);
    else if ((receiving[posted] = IS("irecv"))) MPI_Irecv(dst, 1, type, peer, t, c, &requests[posted++]);
    else MPI_Isend(src, 1, type, peer, t, c, &requests[posted++]);
    MPI_Type_free(&type);
}

static void reduction(MPI_Comm c, int rank, int n, int root, int *counts) {
    MPI_Datatype type = (MPI_Datatype[]){WORD, MPI_INT32_T, MPI_INT8_T, MPI_DOUBLE, MPI_LONG_INT}[next()];
    MPI_Op op = (MPI_Op[]){MPI_SUM, MPI_MIN, MPI_MAX, MPI_PROD, MPI_BAND, MPI_BOR, MPI_BXOR,
                           composition, MPI_MINLOC, MPI_MAXLOC}[next()];
    void *undefined = malloc(words * 8);
    if (IS("reduce")) MPI_Reduce(src, dst, n, type, op, root, c);
    else if (IS("allreduce")) MPI_Allreduce(src, dst, n, type, op, c);
    else if (IS("scan")) MPI_Scan(src, dst, n, type, op, c);
    else if (IS("exscan")) MPI_Exscan(src, rank ? dst : undefined, n, type, op, c);
    else if (IS("reducescatter")) MPI_Reduce_scatter_block(src, dst, n, type, op, c);
    else MPI_Reduce_scatter(src, dst, counts, type, op, c);
    free(undefined);
}

static void collective(MPI_Comm c) {
    int rank, counts[MOST], offsets[MOST], sent[MOST], from[MOST];
    next(); /* Which of gompi's forms to use. */
    int n = next(), root = next();
    MPI_Comm_rank(c, &rank);
    list(counts), list(offsets), list(sent), list(from);
    if (IS("barrier")) MPI_Barrier(c);
    else if (IS("bcast")) MPI_Bcast(dst, n, WORD, root, c);
    else if (IS("gather")) MPI_Gather(src, n, WORD, dst, n, WORD, root, c);
    else if (IS("scatter")) MPI_Scatter(src, n, WORD, dst, n, WORD, root, c);
    else if (IS("allgather")) MPI_Allgather(src, n, WORD, dst, n, WORD, c);
    else if (IS("alltoall")) MPI_Alltoall(src, n, WORD, dst, n, WORD, c);
    else if (IS("gatherv")) MPI_Gatherv(src, counts[rank], WORD, dst, counts, offsets, WORD, root, c);
    else if (IS("scatterv")) MPI_Scatterv(src, counts, offsets, WORD, dst, counts[rank], WORD, root, c);
    else if (IS("allgatherv")) MPI_Allgatherv(src, counts[rank], WORD, dst, counts, offsets, WORD, c);
    else if (IS("alltoallv")) MPI_Alltoallv(src, sent, from, WORD, dst, counts, offsets, WORD, c);
    else reduction(c, rank, n, root, counts);
}

/* copy is this on MPI_COMM_SELF. */
static void alltoallw(MPI_Comm c) {
    int size, ones[MOST], zeros[MOST] = {0};
    MPI_Datatype to[MOST], from[MOST];
    MPI_Comm_size(c, &size);
    FOR(r, size) ones[r] = 1, to[r] = layout(), from[r] = layout();
    MPI_Alltoallw(src, ones, zeros, from, dst, ones, zeros, to, c);
    FOR(r, size) MPI_Type_free(&to[r]), MPI_Type_free(&from[r]);
}

static void construct(MPI_Comm c) {
    MPI_Comm *made = &comms[next()];
    int rank = -1, size = 0, color = next(), key = next(), ranks[MOST];
    list(ranks);
    if (IS("dup")) MPI_Comm_dup(c, made);
    else if (IS("split")) MPI_Comm_split(c, color < 0 ? MPI_UNDEFINED : color, key, made);
    else { /* key is the number of ranks. */
        MPI_Group all, some;
        MPI_Comm_group(c, &all), MPI_Group_incl(all, key, ranks, &some);
        MPI_Comm_create_group(c, some, 0, made);
        MPI_Group_free(&all), MPI_Group_free(&some);
    }
    if (*made != MPI_COMM_NULL) MPI_Comm_rank(*made, &rank), MPI_Comm_size(*made, &size);
    fprintf(out, "rank %d of %d\n", rank, size);
}

/* Every rank exposes dst, and accesses others' between two fences. */
static void window(MPI_Comm c) {
    MPI_Win win;
    next(); /* Which of gompi's forms to use. */
    MPI_Win_create(dst, words * 8, 8, MPI_INFO_NULL, c, &win);
    MPI_Win_fence(0, win);
    for (int left = next(); left; left--) {
        int what = next(), target = next(), at = next(), n = next();
        uint64_t *own = src + next();
        if (what == -2) MPI_Get(own, n, WORD, target, at, n, WORD, win);
        else if (what == -1) MPI_Put(own, n, WORD, target, at, n, WORD, win);
        else MPI_Accumulate(own, n, WORD, target, at, n, WORD,
                            (MPI_Op[]){MPI_SUM, MPI_MIN, MPI_MAX, MPI_PROD, MPI_BAND, MPI_BOR, MPI_BXOR}[what], win);
    }
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

static void fill(void) {
    uint64_t state = next();
    int bits = next();
    words = next();
    src = realloc(src, words * 16), dst = src + words;
    FOR(i, 2 * words) src[i] = (state = state * 6364136223846793005u + 1442695040888963407u) >> (64 - bits);
}

/* Completes the requests, and records both arrays. */
static void check(void) {
    uint64_t sum = 0;
    MPI_Status s;
    FOR(i, posted) {
        MPI_Wait(&requests[i], &s);
        if (receiving[i]) record(&s);
    }
    posted = 0;
    FOR(i, 2 * words) sum = (sum << 7 | sum >> 57) * 1099511628211u + src[i];
    fprintf(out, "step %d: %" PRIx64 "\n", next(), sum);
}

int main(int argc, char **argv) {
    int rank;
    char path[4096];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(comms[0] = MPI_COMM_WORLD, &rank);
    MPI_Op_create(compose, 0, &composition);
    snprintf(path, sizeof path, "%s/program.%d", argv[1], rank), in = fopen(path, "r");
    snprintf(path, sizeof path, "%s/record.%d", argv[1], rank), out = fopen(path, "w");
    if (!in || !out) MPI_Abort(MPI_COMM_WORLD, 2);
    while (fscanf(in, "%31s", name) == 1) {
        if (IS("fill")) fill();
        else if (IS("check")) check();
        else if (IS("copy")) alltoallw(MPI_COMM_SELF);
        else if (IS("free")) MPI_Comm_free(&comms[next()]);
        else if (IS("alltoallw")) alltoallw(comms[next()]);
        else if (IS("window")) window(comms[next()]);
        else if (IS("dup") || IS("split") || IS("create")) construct(comms[next()]);
        else if (IS("probe") || strstr(name, "send") || strstr(name, "recv")) point_to_point(comms[next()]);
        else collective(comms[next()]);
    }
    MPI_Op_free(&composition);
    MPI_Finalize();
    return fclose(out) != 0;
}
