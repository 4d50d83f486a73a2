//go:build linux

package rxe

import (
	"testing"

	"github.com/gompi/gompi/transport/verbs/internal/abitest"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

func TestABIMatchesKernelHeaders(t *testing.T) {
	c := abitest.New("rdma/rdma_user_rxe.h", "rdma/ib_user_ioctl_verbs.h")
	abitest.Struct[mminfo](c, "mminfo")
	abitest.Struct[createSRQResp](c, "rxe_create_srq_resp")
	abitest.Struct[createQPResp](c, "rxe_create_qp_resp")
	abitest.Struct[queueBuf](c, "rxe_queue_buf")
	abitest.Struct[dmaInfo](c, "rxe_dma_info")
	abitest.Struct[sendWr](c, "rxe_send_wr")
	abitest.Struct[sendWqe](c, "rxe_send_wqe")
	abitest.Struct[recvWqe](c, "rxe_recv_wqe")
	abitest.Struct[wc](c, "ib_uverbs_wc")
	abitest.Struct[provider.Segment](c, "rxe_sge")
	c.Equal(map[string]uint64{
		"RDMA_DRIVER_RXE": driverID,
		"sizeof(struct rxe_create_cq_resp) - sizeof(struct mminfo)":                                               0,
		"offsetof(struct rxe_send_wr, wr.rdma.remote_addr) - offsetof(struct rxe_send_wr, wr.atomic.remote_addr)": 0,
		"offsetof(struct rxe_send_wr, wr.rdma.rkey) - offsetof(struct rxe_send_wr, wr.atomic.compare_add)":        0,
		"offsetof(struct rxe_dma_info, sge) - sizeof(struct rxe_dma_info)":                                        0,
		"offsetof(struct rxe_dma_info, inline_data) - sizeof(struct rxe_dma_info)":                                0,
	})
	c.Run(t)
}
