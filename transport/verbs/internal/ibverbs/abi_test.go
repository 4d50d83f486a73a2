//go:build linux && ibverbs

package ibverbs

import (
	"testing"

	"github.com/gompi/gompi/transport/verbs/internal/abitest"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

func TestABIMatchesLibraryHeader(t *testing.T) {
	c := abitest.New("infiniband/verbs.h")
	abitest.Prefix[context](c, "ibv_context")
	abitest.Prefix[compChannel](c, "ibv_comp_channel")
	abitest.Prefix[memoryRegion](c, "ibv_mr")
	abitest.Prefix[queuePair](c, "ibv_qp")
	// The exported ibv_query_port fills the fields up to flags, however many
	// later versions of the header add.
	abitest.Prefix[portAttr](c, "ibv_port_attr")
	abitest.Struct[contextOps](c, "ibv_context_ops")
	abitest.Struct[deviceAttr](c, "ibv_device_attr")
	abitest.Struct[asyncEvent](c, "ibv_async_event")
	abitest.Struct[srqInitAttr](c, "ibv_srq_init_attr")
	abitest.Struct[qpCap](c, "ibv_qp_cap")
	abitest.Struct[qpInitAttr](c, "ibv_qp_init_attr")
	abitest.Struct[ahAttr](c, "ibv_ah_attr")
	abitest.Struct[qpAttr](c, "ibv_qp_attr")
	abitest.Struct[sendWr](c, "ibv_send_wr")
	abitest.Struct[recvWr](c, "ibv_recv_wr")
	abitest.Struct[wc](c, "ibv_wc")
	abitest.Struct[provider.Segment](c, "ibv_sge")
	c.Equal(map[string]uint64{
		"offsetof(struct ibv_send_wr, wr.rdma.remote_addr) - offsetof(struct ibv_send_wr, wr.atomic.remote_addr)": 0,
		"offsetof(struct ibv_send_wr, wr.rdma.rkey) - offsetof(struct ibv_send_wr, wr.atomic.compare_add)":        0,

		"IBV_QPT_RC":           qpTypeRC,
		"IBV_QPF_GRH_REQUIRED": portGRHRequired,

		"IBV_ACCESS_LOCAL_WRITE":      uint64(provider.LocalWrite),
		"IBV_ACCESS_REMOTE_WRITE":     uint64(provider.RemoteWrite),
		"IBV_ACCESS_REMOTE_READ":      uint64(provider.RemoteRead),
		"IBV_ATOMIC_NONE":             uint64(provider.NoAtomics),
		"IBV_ATOMIC_HCA":              uint64(provider.AdapterAtomics),
		"IBV_ATOMIC_GLOB":             uint64(provider.CoherentAtomics),
		"IBV_ACCESS_REMOTE_ATOMIC":    uint64(provider.RemoteAtomic),
		"IBV_WR_RDMA_WRITE":           uint64(provider.Write),
		"IBV_WR_SEND_WITH_IMM":        uint64(provider.Send),
		"IBV_WR_RDMA_READ":            uint64(provider.Read),
		"IBV_WR_ATOMIC_CMP_AND_SWP":   uint64(provider.CompareSwap),
		"IBV_WR_ATOMIC_FETCH_AND_ADD": uint64(provider.FetchAdd),
		"IBV_SEND_SIGNALED":           uint64(provider.Signal),
		"IBV_SEND_INLINE":             uint64(provider.Inline),

		"IBV_QPS_INIT":              uint64(provider.Initialised),
		"IBV_QPS_RTR":               uint64(provider.ReadyToReceive),
		"IBV_QPS_RTS":               uint64(provider.ReadyToSend),
		"IBV_QP_STATE":              uint64(provider.SetState),
		"IBV_QP_ACCESS_FLAGS":       uint64(provider.SetAccess),
		"IBV_QP_PKEY_INDEX":         uint64(provider.SetPartition),
		"IBV_QP_PORT":               uint64(provider.SetPort),
		"IBV_QP_AV":                 uint64(provider.SetRoute),
		"IBV_QP_PATH_MTU":           uint64(provider.SetMTU),
		"IBV_QP_TIMEOUT":            uint64(provider.SetTimeout),
		"IBV_QP_RETRY_CNT":          uint64(provider.SetRetries),
		"IBV_QP_RNR_RETRY":          uint64(provider.SetRNRRetries),
		"IBV_QP_RQ_PSN":             uint64(provider.SetReceivePSN),
		"IBV_QP_MAX_QP_RD_ATOMIC":   uint64(provider.SetReadsOut),
		"IBV_QP_MIN_RNR_TIMER":      uint64(provider.SetRNRTimer),
		"IBV_QP_SQ_PSN":             uint64(provider.SetSendPSN),
		"IBV_QP_MAX_DEST_RD_ATOMIC": uint64(provider.SetReadsIn),
		"IBV_QP_DEST_QPN":           uint64(provider.SetRemoteQP),

		"IBV_WC_SUCCESS":           uint64(provider.Success),
		"IBV_WC_LOC_LEN_ERR":       uint64(provider.LocalLength),
		"IBV_WC_LOC_QP_OP_ERR":     uint64(provider.LocalOperation),
		"IBV_WC_LOC_PROT_ERR":      uint64(provider.LocalProtection),
		"IBV_WC_WR_FLUSH_ERR":      uint64(provider.Flushed),
		"IBV_WC_BAD_RESP_ERR":      uint64(provider.BadResponse),
		"IBV_WC_REM_INV_REQ_ERR":   uint64(provider.InvalidRequest),
		"IBV_WC_REM_ACCESS_ERR":    uint64(provider.RemoteAccess),
		"IBV_WC_REM_OP_ERR":        uint64(provider.RemoteOperation),
		"IBV_WC_RETRY_EXC_ERR":     uint64(provider.RetryExceeded),
		"IBV_WC_RNR_RETRY_EXC_ERR": uint64(provider.NotReady),

		"IBV_EVENT_CQ_ERR":        uint64(provider.CompletionQueueFailed),
		"IBV_EVENT_QP_FATAL":      uint64(provider.QPFailed),
		"IBV_EVENT_QP_REQ_ERR":    uint64(provider.QPInvalidRequest),
		"IBV_EVENT_QP_ACCESS_ERR": uint64(provider.QPAccessRefused),
		"IBV_EVENT_DEVICE_FATAL":  uint64(provider.DeviceFailed),
		"IBV_EVENT_PORT_ACTIVE":   uint64(provider.PortUp),
		"IBV_EVENT_PORT_ERR":      uint64(provider.PortDown),
		"IBV_EVENT_SRQ_ERR":       uint64(provider.ReceiveQueueFailed),
	})
	c.Run(t)
}
