// Runs the system's libmlx5 on the adapter model, under the orders of a test.
//
// Each line of input is an order. Most have an answer, a line that starts with
// "=". Before it, "ioctl" and "mmap" lines ask the test to play the kernel.
#define _GNU_SOURCE
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CHECK(ok) ((ok) ? (void)0 : (fprintf(stderr, "%s: %m\n", #ok), exit(1)))

static uint64_t number(void) {
	uint64_t n;
	CHECK(scanf("%" SCNu64, &n) == 1);
	return n;
}

// The libraries find these definitions before libc's.

static int device = -1;

static const char *redirect(const char *path) {
	return strncmp(path, "/dev/infiniband/", 16) ? path : "/dev/null";
}

// Without netlink, they look for devices only in the test's sysfs tree.
int socket(int domain, int type, int protocol) { return errno = EAFNOSUPPORT, -1; }

int stat(const char *path, struct stat *s) { return fstatat(AT_FDCWD, redirect(path), s, 0); }

int open(const char *path, int flags, ...) {
	int fd = openat(AT_FDCWD, redirect(path), flags, 0600);
	return redirect(path) == path ? fd : (device = fd);
}

static int kernel(void) {
	fflush(stdout);
	return (errno = number()) ? -1 : 0;
}

int ioctl(int fd, unsigned long request, ...) {
	va_list args;
	va_start(args, request);
	void *header = va_arg(args, void *);
	va_end(args);
	CHECK(fd == device);
	printf("ioctl %" PRIuPTR "\n", (uintptr_t)header);
	return kernel();
}

void *mmap(void *addr, size_t size, int prot, int flags, int fd, off_t offset) {
	if (fd == -1 || fd != device)
		return (void *)syscall(SYS_mmap, addr, size, prot, flags, fd, offset);
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	printf("mmap %jd %zu %" PRIuPTR "\n", (intmax_t)offset, size, (uintptr_t)page);
	return kernel() ? MAP_FAILED : page;
}

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_comp_channel *channel;
static struct ibv_cq *cq;
static struct ibv_srq *srq;

static void *object(void) { return (void *)number(); }

static void start(void) {
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_device_attr d;
	struct ibv_port_attr p;
	CHECK(list && list[0] && (context = ibv_open_device(list[0])) && (pd = ibv_alloc_pd(context)));
	CHECK(!ibv_query_device(context, &d) && !ibv_query_port(context, 1, &p));
	printf("= %d %d %d %d %d %d %d %" PRIu64 " %u %d %d\n", d.max_qp, d.max_qp_wr, d.max_cqe, d.max_srq_wr,
	       d.max_qp_init_rd_atom, d.max_qp_rd_atom, d.atomic_cap, d.max_mr_size, p.max_msg_sz, p.lid, p.active_mtu);
}

static void stop(void) { printf("= %d\n", ibv_dealloc_pd(pd) || ibv_close_device(context)); }

static void reg(void) {
	void *addr = object();
	size_t size = number();
	unsigned access = number();
	struct ibv_mr *mr = ibv_reg_mr(pd, addr, size, access);
	CHECK(mr);
	printf("= %" PRIuPTR " %u %u\n", (uintptr_t)mr, mr->lkey, mr->rkey);
}

static void dereg(void) { printf("= %d\n", ibv_dereg_mr(object())); }

static void queues(void) {
	int completions = number(), receives = number();
	CHECK((channel = ibv_create_comp_channel(context)) && !fcntl(channel->fd, F_SETFL, O_NONBLOCK));
	CHECK(cq = ibv_create_cq(context, completions, NULL, channel, 0));
	CHECK(srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {.max_wr = receives, .max_sge = 1}}));
	puts("=");
}

static void take_events(void) {
	struct ibv_cq *source;
	void *unused;
	while (!ibv_get_cq_event(channel, &source, &unused))
		ibv_ack_cq_events(source, 1);
}

static void unqueues(void) {
	take_events();
	printf("= %d\n", ibv_destroy_srq(srq) || ibv_destroy_cq(cq) || ibv_destroy_comp_channel(channel));
}

static void pair(void) {
	struct ibv_qp_init_attr a = {.send_cq = cq, .recv_cq = cq, .srq = srq, .qp_type = IBV_QPT_RC, .cap.max_send_sge = 1};
	a.cap.max_send_wr = number();
	a.cap.max_inline_data = number();
	struct ibv_qp *qp = ibv_create_qp(pd, &a);
	CHECK(qp);
	printf("= %" PRIuPTR " %u\n", (uintptr_t)qp, qp->qp_num);
}

static void unpair(void) { printf("= %d\n", ibv_destroy_qp(object())); }

static void modify(void) {
	struct ibv_qp *qp = object();
	int mask = number();
	struct ibv_qp_attr a = {0};
	a.qp_state = number(), a.port_num = number(), a.qp_access_flags = number();
	a.path_mtu = number(), a.dest_qp_num = number(), a.rq_psn = number(), a.sq_psn = number();
	a.max_dest_rd_atomic = number(), a.max_rd_atomic = number(), a.min_rnr_timer = number();
	a.timeout = number(), a.retry_cnt = number(), a.rnr_retry = number();
	a.ah_attr.port_num = number(), a.ah_attr.dlid = number();
	if ((a.ah_attr.is_global = number())) {
		a.ah_attr.grh.hop_limit = number(), a.ah_attr.grh.sgid_index = number();
		for (int i = 0; i < 16; i++)
			a.ah_attr.grh.dgid.raw[i] = number();
	}
	printf("= %d\n", ibv_modify_qp(qp, &a, mask));
}

static void segment(struct ibv_sge *s) { s->addr = number(), s->length = number(), s->lkey = number(); }

static void receive(void) {
	struct ibv_sge s;
	struct ibv_recv_wr wr = {.wr_id = number(), .sg_list = &s, .num_sge = 1}, *bad;
	segment(&s);
	CHECK(!(errno = ibv_post_srq_recv(srq, &wr, &bad)));
}

// ring posts a list of requests.
static void ring(void) {
	struct ibv_qp *qp = object();
	size_t count = number();
	struct {
		struct ibv_send_wr wr;
		struct ibv_sge s;
		uint8_t data[512];
	} *list = calloc(count, sizeof *list);
	for (size_t i = 0; i < count; i++) {
		struct ibv_send_wr *wr = &list[i].wr;
		wr->next = i + 1 < count ? &list[i + 1].wr : NULL;
		wr->wr_id = number(), wr->opcode = number(), wr->send_flags = number(), wr->imm_data = number();
		uint64_t addr = number(), key = number(), compare_add = number(), swap = number();
		if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP || wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
			wr->wr.atomic = (typeof(wr->wr.atomic)){.remote_addr = addr, .rkey = key, .compare_add = compare_add, .swap = swap};
		else
			wr->wr.rdma = (typeof(wr->wr.rdma)){.remote_addr = addr, .rkey = key};
		wr->num_sge = 1;
		segment(wr->sg_list = &list[i].s);
		if (wr->send_flags & IBV_SEND_INLINE) {
			list[i].s.addr = (uintptr_t)list[i].data;
			for (uint32_t j = 0; j < list[i].s.length; j++)
				list[i].data[j] = number();
		}
	}
	struct ibv_send_wr *bad;
	printf("= %d\n", ibv_post_send(qp, &list->wr, &bad));
	free(list);
}

static void poll_cq(void) {
	int room = number();
	struct ibv_wc wc[room];
	int n = ibv_poll_cq(cq, room, wc);
	CHECK(n >= 0);
	printf("=");
	for (struct ibv_wc *c = wc; c < wc + n; c++) {
		int received = c->status == IBV_WC_SUCCESS && c->opcode == IBV_WC_RECV;
		printf(" %" PRIu64 " %d %u %u %u", c->wr_id, c->status, c->qp_num, received ? c->byte_len : 0, received ? c->imm_data : 0);
	}
	puts("");
}

static void arm(void) {
	take_events();
	printf("= %d\n", ibv_req_notify_cq(cq, 0));
}

static void nothing(void) { puts("="); }

// bench is the twin of postAndPoll in bench_test.go, and answers in nanoseconds.
static void bench(void) {
	static uint32_t sent;
	struct ibv_qp *qp = object();
	uint8_t *entries = object();
	uint32_t log_size = number();
	uint64_t count = number(), payload = 0;
	struct ibv_sge s = {.addr = (uintptr_t)&payload, .length = 8};
	struct ibv_send_wr wr = {.sg_list = &s, .num_sge = 1, .opcode = IBV_WR_SEND_WITH_IMM, .send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE}, *bad;
	struct ibv_wc wc[32];
	struct timespec from, to;
	clock_gettime(CLOCK_MONOTONIC, &from);
	for (; count > 0; count--, sent++) {
		wr.wr_id = sent;
		CHECK(!ibv_post_send(qp, &wr, &bad));
		uint64_t end = htobe64((uint64_t)(0x0b << 24 | qp->qp_num) << 32 | (sent & 0xffff) << 16 | (sent >> log_size & 1));
		memcpy(entries + 64 * (sent & ((1 << log_size) - 1)) + 56, &end, 8);
		CHECK(ibv_poll_cq(cq, 32, wc) == 1 && wc[0].wr_id == sent);
	}
	clock_gettime(CLOCK_MONOTONIC, &to);
	printf("= %jd\n", (intmax_t)(to.tv_sec - from.tv_sec) * 1000000000 + to.tv_nsec - from.tv_nsec);
}

int main(void) {
#define ORDER(name) {#name, name}
	static const struct {
		const char *name;
		void (*run)(void);
	} orders[] = {
		ORDER(start), ORDER(stop), ORDER(reg), ORDER(dereg), ORDER(queues), ORDER(unqueues), ORDER(pair), ORDER(unpair),
		ORDER(modify), ORDER(receive), ORDER(ring), ORDER(poll_cq), ORDER(arm), ORDER(nothing), ORDER(bench), {0},
	};
	for (char name[16]; scanf("%15s", name) == 1; fflush(stdout)) {
		int i = 0;
		while (orders[i].name && strcmp(orders[i].name, name))
			i++;
		CHECK(orders[i].name);
		orders[i].run();
	}
}
