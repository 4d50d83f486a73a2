//go:build linux

package shm

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/sharedmem"
	"github.com/gompi/gompi/transport"
)

var errPeerClosed = errors.New("the peer closed its connection")

// A conn joins the device to one peer. The goroutine in serve builds it, and
// hands it to Poll through the device's news.
type conn struct {
	in, out ring
	peer    int
	// streaming is set while each Poll finds a message.
	streaming bool
	// unanswered counts the sends since the last arrival.
	unanswered uint32
	// heard is set when a message came since the last review.
	heard, corrupt bool
	flaggedAt      time.Duration
	// lastBytes is the outbound data cursor at the last trim.
	lastBytes uint32
	trimmed   bool

	board *board
	// bell and heap are the peer's descriptors, or -1. The bell stays out of
	// the netpoller, where each ring would wake a thread of ours.
	bell, heap int
	// pid is zero if cross-process copies cannot or may not be used.
	pid int
	// segments are the parts of the peer's heap that are mapped, by offset.
	segments map[uint64][]byte
	mappings [][]byte

	// exited is set once the peer can no longer touch our memory.
	exited atomic.Bool
	// ended is set once the end is in the news. The device's mu guards it.
	ended bool
}

// call asks for the peer's attention on behalf of the endpoint self.
func (c *conn) call(self int) {
	if c.board.call(self) {
		_, _ = unix.Write(c.bell, chime) // It fails only if it is ringing already.
	}
}

// serve sets a connection up, then watches it until the peer leaves.
func (d *device) serve(peer int, socket net.Conn, err error) {
	c := &conn{peer: peer, bell: -1, heap: -1}
	if err == nil {
		err = d.handshake(c, socket.(*net.UnixConn))
	}
	if err == nil {
		d.report(c, nil)
		_, _ = io.Copy(io.Discard, socket) // Any end is the peer's.
		err = errPeerClosed
	}
	c.exited.Store(true)
	d.report(c, err)
}

// The files that each side sends, in order.
const (
	ringFile = iota
	boardFile
	bellFile
	heapFile
	fileCount
)

// handshake makes the inbound ring and swaps files with the peer.
func (d *device) handshake(c *conn, socket *net.UnixConn) error {
	heap, err := d.config.Heap.File()
	if err != nil {
		return err
	}
	ringFD, mem, err := sharedmem.Create("gompi-ring", ringHeadSize+d.dataSize())
	if err != nil {
		return err
	}
	defer unix.Close(ringFD)
	c.in, c.mappings = newRing(mem), append(c.mappings, mem)
	d.mu.Lock()
	d.conns = append(d.conns, c)
	d.mu.Unlock()

	mine := []int{ringFile: ringFD, boardFile: d.boardFD, bellFile: d.bell.fd, heapFile: heap}
	order := []byte{byte(bits.TrailingZeros(uint(d.dataSize())))}
	if _, _, err := socket.WriteMsgUnix(order, unix.UnixRights(mine...), nil); err != nil {
		return err
	}
	theirs, err := receiveFiles(socket, order)
	if err != nil {
		return err
	}
	defer unix.Close(theirs[ringFile])
	defer unix.Close(theirs[boardFile])
	c.bell, c.heap = theirs[bellFile], theirs[heapFile]

	if order[0] > 30 || 1<<order[0] < 4*maxSend {
		return fmt.Errorf("the peer offers a ring of 2^%d bytes", order[0])
	}
	if mem, err = c.mapFile(theirs[ringFile], 0, ringHeadSize+1<<order[0]); err != nil {
		return err
	}
	c.out = newRing(mem)
	if mem, err = c.mapFile(theirs[boardFile], 0, boardSize); err != nil {
		return err
	}
	c.board = overlay[board](mem)
	if !d.options.NoSingleCopy {
		c.pid = peerProcess(socket)
	}
	return nil
}

// receiveFiles reads data and the fileCount descriptors that come with it.
func receiveFiles(socket *net.UnixConn, data []byte) ([]int, error) {
	control := make([]byte, unix.CmsgSpace(4*fileCount))
	_, n, _, _, err := socket.ReadMsgUnix(data, control)
	if err != nil {
		return nil, err
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(control[:n]); len(messages) == 1 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	if len(fds) != fileCount {
		for _, fd := range fds {
			unix.Close(fd)
		}
		return nil, fmt.Errorf("received %d of the peer's %d files; check ulimit -n", len(fds), fileCount)
	}
	return fds, nil
}

// peerProcess returns the peer's id in our namespace, or zero if it has none.
func peerProcess(socket *net.UnixConn) (pid int) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if cred, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				pid = int(cred.Pid)
			}
		})
	}
	return pid
}

func (c *conn) mapFile(fd int, offset int64, size int) ([]byte, error) {
	mem, err := sharedmem.Map(fd, offset, size)
	if err == nil {
		c.mappings = append(c.mappings, mem)
	}
	return mem, err
}

// release frees what c holds of the system's.
func (c *conn) release() (err error) {
	for _, mem := range c.mappings {
		err = errors.Join(err, sharedmem.Unmap(mem))
	}
	for _, fd := range []int{c.bell, c.heap} {
		if fd >= 0 {
			err = errors.Join(err, unix.Close(fd))
		}
	}
	return err
}

// A change is news for Poll: a connection is up, or down for a reason.
type change struct {
	conn *conn
	down error
}

// report passes a change to Poll. Only a connection's first end counts.
func (d *device) report(c *conn, down error) {
	d.mu.Lock()
	if !c.ended {
		c.ended = down != nil
		d.news = append(d.news, change{c, down})
	}
	d.mu.Unlock()
	d.callSelf()
}

func (d *device) callSelf() {
	if d.board.call(d.self) {
		d.bell.ring()
	}
}

// adopt acts on the news.
func (d *device) adopt(h transport.Handler) {
	d.mu.Lock()
	news := d.news
	d.news = nil
	d.mu.Unlock()
	for _, n := range news {
		c := n.conn
		if n.down == nil {
			d.peers.Set(c.peer, c)
			d.active = append(d.active, c)
			continue
		}
		for d.peers.Get(c.peer) == c && !c.corrupt && c.in.front() != nil {
			d.drain(c, c.in.front(), h)
		}
		isC := func(other *conn) bool { return other == c }
		d.peers.Set(c.peer, nil)
		d.active, d.dormant = slices.DeleteFunc(d.active, isC), slices.DeleteFunc(d.dormant, isC)
		d.failCopies(c.peer, n.down, h)
		h.Down(c.peer, n.down)
	}
}
