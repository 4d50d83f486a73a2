//go:build linux

package mlx5

import (
	"testing"

	"github.com/gompi/gompi/transport/verbs/internal/abitest"
)

func TestABIMatchesKernelHeaders(t *testing.T) {
	c := abitest.New("rdma/mlx5-abi.h")
	abitest.Struct[allocContext](c, "mlx5_ib_alloc_ucontext_req_v2")
	abitest.Prefix[allocContextResp](c, "mlx5_ib_alloc_ucontext_resp")
	abitest.Struct[allocPDResp](c, "mlx5_ib_alloc_pd_resp")
	abitest.Struct[createCQ](c, "mlx5_ib_create_cq")
	abitest.Struct[createCQResp](c, "mlx5_ib_create_cq_resp")
	abitest.Struct[createSRQ](c, "mlx5_ib_create_srq")
	abitest.Struct[createSRQResp](c, "mlx5_ib_create_srq_resp")
	abitest.Struct[createQP](c, "mlx5_ib_create_qp")
	abitest.Struct[createQPResp](c, "mlx5_ib_create_qp_resp")
	c.Equal(map[string]uint64{
		"RDMA_DRIVER_MLX5":          driverID,
		"MLX5_LIB_CAP_4K_UAR":       smallUARs,
		"MLX5_IB_MMAP_REGULAR_PAGE": mapCombining,
		"MLX5_IB_MMAP_NC_PAGE":      mapUncached,
	})
	c.Run(t)
}
