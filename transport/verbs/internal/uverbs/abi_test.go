//go:build linux

package uverbs

import (
	"testing"

	"github.com/gompi/gompi/transport/verbs/internal/abitest"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

func TestABIMatchesKernelHeaders(t *testing.T) {
	c := abitest.New("rdma/ib_user_verbs.h", "rdma/ib_user_ioctl_cmds.h", "rdma/ib_user_ioctl_verbs.h", "rdma/rdma_user_ioctl_cmds.h")
	abitest.Struct[ioctlHdr](c, "ib_uverbs_ioctl_hdr")
	abitest.Struct[cmdHdr](c, "ib_uverbs_cmd_hdr")
	abitest.Struct[attr](c, "ib_uverbs_attr")
	for _, name := range []string{"get_context", "query_device", "alloc_pd", "create_comp_channel"} {
		abitest.Struct[bare](c, "ib_uverbs_"+name)
	}
	abitest.Struct[getContextResp](c, "ib_uverbs_get_context_resp")
	abitest.Struct[queryDeviceResp](c, "ib_uverbs_query_device_resp")
	abitest.Struct[queryPort](c, "ib_uverbs_query_port")
	abitest.Struct[queryPortResp](c, "ib_uverbs_query_port_resp")
	abitest.Struct[allocPDResp](c, "ib_uverbs_alloc_pd_resp")
	abitest.Struct[regMR](c, "ib_uverbs_reg_mr")
	abitest.Struct[regMRResp](c, "ib_uverbs_reg_mr_resp")
	abitest.Struct[deregMR](c, "ib_uverbs_dereg_mr")
	abitest.Struct[createCompChannelResp](c, "ib_uverbs_create_comp_channel_resp")
	abitest.Struct[createCQ](c, "ib_uverbs_create_cq")
	abitest.Struct[createCQResp](c, "ib_uverbs_create_cq_resp")
	abitest.Struct[reqNotifyCQ](c, "ib_uverbs_req_notify_cq")
	abitest.Struct[createSRQ](c, "ib_uverbs_create_srq")
	abitest.Struct[createSRQResp](c, "ib_uverbs_create_srq_resp")
	abitest.Struct[createQP](c, "ib_uverbs_create_qp")
	abitest.Struct[createQPResp](c, "ib_uverbs_create_qp_resp")
	abitest.Struct[qpDest](c, "ib_uverbs_qp_dest")
	abitest.Struct[modifyQP](c, "ib_uverbs_modify_qp")
	abitest.Struct[postSend](c, "ib_uverbs_post_send")
	abitest.Struct[postSendResp](c, "ib_uverbs_post_send_resp")
	abitest.Struct[destroy](c, "ib_uverbs_destroy_cq")
	abitest.Struct[destroyResp](c, "ib_uverbs_destroy_cq_resp")
	abitest.Struct[asyncEventDesc](c, "ib_uverbs_async_event_desc")
	abitest.Struct[compEventDesc](c, "ib_uverbs_comp_event_desc")
	abitest.Struct[provider.Segment](c, "ib_uverbs_sge")
	c.Equal(map[string]uint64{
		"sizeof(struct ib_uverbs_destroy_qp)":                uint64(len(Bytes(&destroy{}))),
		"sizeof(struct ib_uverbs_destroy_srq)":               uint64(len(Bytes(&destroy{}))),
		"offsetof(struct ib_uverbs_destroy_qp, qp_handle)":   8,
		"offsetof(struct ib_uverbs_destroy_srq, srq_handle)": 8,
		"sizeof(struct ib_uverbs_destroy_qp_resp) <= 8":      1,
		"sizeof(struct ib_uverbs_destroy_srq_resp) <= 8":     1,
		"sizeof(struct ib_uverbs_send_wr)":                   sendWRSize,

		"IB_USER_VERBS_CMD_GET_CONTEXT":         uint64(cmdGetContext),
		"IB_USER_VERBS_CMD_QUERY_DEVICE":        uint64(cmdQueryDevice),
		"IB_USER_VERBS_CMD_QUERY_PORT":          uint64(cmdQueryPort),
		"IB_USER_VERBS_CMD_ALLOC_PD":            uint64(cmdAllocPD),
		"IB_USER_VERBS_CMD_REG_MR":              uint64(cmdRegMR),
		"IB_USER_VERBS_CMD_DEREG_MR":            uint64(cmdDeregMR),
		"IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL": uint64(cmdCreateCompChannel),
		"IB_USER_VERBS_CMD_CREATE_CQ":           uint64(cmdCreateCQ),
		"IB_USER_VERBS_CMD_DESTROY_CQ":          uint64(cmdDestroyCQ),
		"IB_USER_VERBS_CMD_REQ_NOTIFY_CQ":       uint64(cmdReqNotifyCQ),
		"IB_USER_VERBS_CMD_CREATE_QP":           uint64(cmdCreateQP),
		"IB_USER_VERBS_CMD_MODIFY_QP":           uint64(cmdModifyQP),
		"IB_USER_VERBS_CMD_DESTROY_QP":          uint64(cmdDestroyQP),
		"IB_USER_VERBS_CMD_POST_SEND":           uint64(cmdPostSend),
		"IB_USER_VERBS_CMD_CREATE_SRQ":          uint64(cmdCreateSRQ),
		"IB_USER_VERBS_CMD_DESTROY_SRQ":         uint64(cmdDestroySRQ),

		"RDMA_VERBS_IOCTL":           verbsIoctl,
		"UVERBS_OBJECT_DEVICE":       objectDevice,
		"UVERBS_METHOD_INVOKE_WRITE": methodInvokeWrite,
		"UVERBS_ATTR_CORE_IN":        attrCoreIn,
		"UVERBS_ATTR_CORE_OUT":       attrCoreOut,
		"UVERBS_ATTR_WRITE_CMD":      attrWriteCmd,
		"UVERBS_ATTR_UHW_IN":         attrDriverIn,
		"UVERBS_ATTR_UHW_OUT":        attrDriverOut,
		"UVERBS_ATTR_F_MANDATORY":    attrMandatory,
		"IB_UVERBS_QPT_RC":           qpTypeRC,
		"IB_UVERBS_QPF_GRH_REQUIRED": portGRHRequired,

		"IB_UVERBS_ACCESS_LOCAL_WRITE":      uint64(provider.LocalWrite),
		"IB_UVERBS_ACCESS_REMOTE_WRITE":     uint64(provider.RemoteWrite),
		"IB_UVERBS_ACCESS_REMOTE_READ":      uint64(provider.RemoteRead),
		"IB_UVERBS_ACCESS_REMOTE_ATOMIC":    uint64(provider.RemoteAtomic),
		"IB_UVERBS_WR_RDMA_WRITE":           uint64(provider.Write),
		"IB_UVERBS_WR_SEND_WITH_IMM":        uint64(provider.Send),
		"IB_UVERBS_WR_RDMA_READ":            uint64(provider.Read),
		"IB_UVERBS_WR_ATOMIC_CMP_AND_SWP":   uint64(provider.CompareSwap),
		"IB_UVERBS_WR_ATOMIC_FETCH_AND_ADD": uint64(provider.FetchAdd),
	})
	c.Run(t)
}
