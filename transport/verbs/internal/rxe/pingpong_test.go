//go:build linux

package rxe

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os/exec"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport/verbs/internal/discover"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
	"github.com/gompi/gompi/transport/verbs/internal/uverbs"
	"github.com/gompi/gompi/transport/verbs/internal/verbstest"
)

// The stock program is the client, on the far device. It sends a buffer filled
// with one byte, into which it also receives, so it echoes what it is sent.
func TestPingPongWithStockProgram(t *testing.T) {
	const rounds, size, psn, mtu1024 = 200, 3000, 0x123456, 3
	verbstest.NeedMachine(t)
	program, err := exec.LookPath("ibv_rc_pingpong")
	if err != nil {
		verbstest.Missing(t, "needs ibv_rc_pingpong (ibverbs-utils)")
	}
	ports, err := discover.Choose([]discover.Selector{{Device: verbstest.Near}, {Device: verbstest.Far}})
	require.NoError(t, err)
	gid, err := ports[0].BestGID()
	require.NoError(t, err)
	farGID, err := ports[1].BestGID()
	require.NoError(t, err)

	node, err := uverbs.OpenNode(ports[0].Node)
	require.NoError(t, err)
	adapter, err := Open(node, 1, func(provider.Event) {})
	require.NoError(t, err)
	defer func() { assert.NoError(t, adapter.Close()) }()
	queues, err := adapter.NewQueues(4, 2)
	require.NoError(t, err)
	defer func() { assert.NoError(t, queues.Close()) }()

	memory := make([]byte, 2*size)
	var pin runtime.Pinner
	pin.Pin(&memory[0])
	defer pin.Unpin()
	region, err := adapter.Register(provider.Address(memory), 2*size, provider.LocalWrite)
	require.NoError(t, err)
	defer func() { assert.NoError(t, adapter.Deregister(region)) }()
	in, out := memory[:size], memory[size:]
	segment := func(b []byte) provider.Segment {
		return provider.Segment{Addr: provider.Address(b), Length: size, Lkey: region.LocalKey}
	}
	qp, err := queues.NewQP(0, 2, 0)
	require.NoError(t, err)
	defer func() { assert.NoError(t, qp.Close()) }()

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	deadline := time.Now().Add(time.Minute)
	require.NoError(t, listener.SetDeadline(deadline))
	var output bytes.Buffer
	client := exec.CommandContext(t.Context(), program, "-d", verbstest.Far, "-g", strconv.Itoa(int(farGID.Index)),
		"-p", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), "-n", strconv.Itoa(rounds), "-s", strconv.Itoa(size), "127.0.0.1")
	client.Stdout, client.Stderr = &output, &output
	require.NoError(t, client.Start())

	stream, err := listener.Accept()
	require.NoError(t, err)
	defer stream.Close()
	mine := fmt.Sprintf("%04x:%06x:%06x:%x\x00", 0, qp.Number(), psn, gid.Addr.As16())
	theirs := make([]byte, len(mine))
	_, err = io.ReadFull(stream, theirs)
	require.NoError(t, err)
	c := provider.Connection{Route: provider.Route{Port: 1, Global: true, GIDIndex: gid.Index}, MTU: mtu1024, SendPSN: psn}
	var remoteGID []byte
	_, err = fmt.Sscanf(string(theirs), "%x:%x:%x:%32x", &c.Route.LID, &c.RemoteQP, &c.ReceivePSN, &remoteGID)
	require.NoError(t, err)
	c.Route.GID = [16]byte(remoteGID)
	require.NoError(t, provider.Connect(qp, c))

	const receiveID, sendID = 1, 2
	require.NoError(t, queues.Receive(receiveID, segment(in)))
	_, err = io.WriteString(stream, mine)
	require.NoError(t, err)

	completed := map[uint64]int{}
	await := func(id uint64, count int) {
		for done := make([]provider.Completion, 1); completed[id] < count; {
			n, err := queues.Poll(done)
			require.NoError(t, err)
			require.True(t, time.Now().Before(deadline), "hung")
			if n == 1 {
				require.Equal(t, provider.Success, done[0].Status)
				completed[done[0].ID]++
			}
		}
	}
	for round := range rounds {
		await(receiveID, round+1)
		if round > 0 {
			require.Equal(t, out, in, "the echo in round %d", round)
		}
		await(sendID, round)
		for i := range out {
			out[i] = byte(i + round)
		}
		require.NoError(t, queues.Receive(receiveID, segment(in)))
		qp.Push(&provider.Request{ID: sendID, Op: provider.Send, Flags: provider.Signal, Local: segment(out)})
		require.NoError(t, qp.Ring())
	}
	await(sendID, rounds)
	require.NoError(t, client.Wait(), "%s", &output)
	assert.Contains(t, output.String(), fmt.Sprintf("%d iters in", rounds))
}
