/* cg -class S|W|A: the C twin of examples/cg, with the same layout, steps and output. */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FOR(i, n) for (int i = 0; i < (n); i++)
#define NEW(n, p) ((p) = calloc((n) + 1, sizeof *(p)))
enum { ITERATIONS = 15, STEPS = 25, MOST_ENTRIES = 12 };
static const double RCOND = 0.1;

static const struct class { const char *name; int n, nonzeros; double shift, zeta; } classes[] = {
    {"S", 1400, 7, 10, 8.5971775078648}, {"W", 7000, 8, 12, 10.362595087124}, {"A", 14000, 11, 20, 17.130235054029}};

typedef struct { int length; int32_t *index; double *value; } sparse;
static sparse *a;
static int rows, block;
static double *x, *z, *r, *q, *p, *whole, communication;

static double draw(void) {
    static uint64_t state = 314159265;
    state = state * 1220703125 % (1ull << 46);
    return state / (double)(1ull << 46);
}

static int find(const sparse *v, int index) {
    int k = 0;
    while (k < v->length && v->index[k] != index) k++;
    return k;
}

static void set(sparse *v, int index, double value) {
    int k = find(v, index);
    v->index[k] = index, v->value[k] = value, v->length += k == v->length;
}

/* Rows [lo, lo + rows) of the weighted sum of the random vectors' outer products. */
static void generate(const struct class *c, int lo) {
    sparse *vectors;
    double *dense;
    int span = 1;
    while (span < c->n) span *= 2;
    NEW(c->n, vectors), NEW(c->n, dense), NEW(rows, a), draw();
    FOR(i, c->n) {
        sparse *v = &vectors[i];
        NEW(MOST_ENTRIES, v->index), NEW(MOST_ENTRIES, v->value);
        while (v->length < c->nonzeros) {
            double value = draw();
            int index = span * draw();
            if (index < c->n && find(v, index) == v->length) set(v, index, value);
        }
        set(v, i, 0.5);
    }
    FOR(row, rows) {
        int length = 0;
        FOR(i, c->n) {
            const sparse *v = &vectors[i];
            int at = find(v, lo + row);
            if (at < v->length) FOR(k, v->length) dense[v->index[k]] += pow(RCOND, i / (double)c->n) * v->value[at] * v->value[k];
        }
        dense[lo + row] += RCOND - c->shift;
        FOR(i, c->n) length += dense[i] != 0;
        NEW(length, a[row].index), NEW(length, a[row].value);
        FOR(i, c->n) if (dense[i] != 0) a[row].index[a[row].length] = i, a[row].value[a[row].length++] = dense[i], dense[i] = 0;
    }
}

static double dot(const double *u, const double *v) {
    double sum = 0;
    FOR(i, rows) sum += u[i] * v[i];
    return sum;
}

static void add_scaled(double *dst, const double *u, double factor, const double *v) { FOR(i, rows) dst[i] = u[i] + factor * v[i]; }

static void total(double *v, int count) {
    communication -= MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, v, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    communication += MPI_Wtime();
}

static double global_dot(const double *u, const double *v) {
    double sum = dot(u, v);
    total(&sum, 1);
    return sum;
}

static void multiply(void) {
    communication -= MPI_Wtime();
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DOUBLE, whole, block, MPI_DOUBLE, MPI_COMM_WORLD);
    communication += MPI_Wtime();
    FOR(i, rows) {
        double sum = 0;
        FOR(k, a[i].length) sum += a[i].value[k] * whole[a[i].index[k]];
        q[i] = sum;
    }
}

static void solve(void) {
    FOR(i, rows) z[i] = 0, r[i] = p[i] = x[i];
    double rho = global_dot(r, r);
    FOR(step, STEPS) {
        multiply();
        double alpha = rho / global_dot(p, q), previous = rho;
        add_scaled(z, z, alpha, p), add_scaled(r, r, -alpha, q);
        rho = global_dot(r, r);
        add_scaled(p, r, rho / previous, p);
    }
    FOR(i, rows) p[i] = z[i];
    multiply(), add_scaled(r, x, -1, q);
}

int main(int argc, char **argv) {
    const struct class *c = NULL;
    int rank, ranks;
    double zeta = 0;
    FOR(i, 3) if (argc == 3 && !strcmp(argv[1], "-class") && !strcmp(argv[2], classes[i].name)) c = &classes[i];
    if (!c) return fputs("usage: cg -class S|W|A\n", stderr), 2;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    block = (c->n + ranks - 1) / ranks, rows = fmax(fmin(c->n - rank * block, block), 0);
    NEW(rows, x), NEW(rows, z), NEW(rows, r), NEW(rows, q), NEW(block * ranks, whole), p = whole + rank * block;
    generate(c, rank * block);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    FOR(i, rows) x[i] = 1;
    FOR(iteration, ITERATIONS) {
        solve();
        double dots[] = {dot(x, z), dot(z, z), dot(r, r)};
        total(dots, 3);
        zeta = c->shift + 1 / dots[0];
        FOR(i, rows) x[i] = z[i] / sqrt(dots[1]);
    }
    if (!rank) printf("zeta = %.13f\ntime = %.4f s, of which %.4f s in communication\n", zeta, MPI_Wtime() - start, communication);
    MPI_Finalize();
    return !(fabs(zeta - c->zeta) / c->zeta <= 1e-10);
}
