package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// pmix speaks to a PMIx server of version 4.1 or later, as Open MPI 5's mpirun and
// srun --mpi=pmix have it. The protocol is internal to libpmix, which keeps its
// versions compatible; this client poses as 4.2.2.
type pmix struct {
	*line
	namespace  string
	rank, size int
	index      uint32 // The server's number for this client.
	requests   atomic.Uint32
}

// Commands and constants of libpmix.
const (
	pmixAbort, pmixCommit, pmixFence, pmixGet, pmixFinalize = 1, 2, 3, 4, 5

	pmixBool, pmixString  = 1, 3 // Types.
	pmixLocal, pmixRemote = 1, 2 // Scopes.
	pmixAllRanks          = 0xfffffffe
)

func openPMIx(env environment, rank, size int) (guide, error) {
	const uriVariable, limit = "PMIX_SERVER_URI41", 30 * time.Second
	_, address, _ := strings.Cut(env.get(uriVariable), "://")
	if address == "" {
		return nil, errors.New(uriVariable + " names no server, so its PMIx is older than 4.1")
	}
	p := &pmix{namespace: env.get("PMIX_NAMESPACE"), rank: rank, size: size}
	conn, err := net.DialTimeout("tcp", address, limit)
	if err != nil {
		return nil, fmt.Errorf("connecting to the PMIx server: %w", err)
	}
	if err := errors.Join(conn.SetDeadline(time.Now().Add(limit)), p.greet(conn), conn.SetDeadline(time.Time{})); err != nil {
		conn.Close()
		return nil, fmt.Errorf("greeting the PMIx server: %w", err)
	}
	admitSiblings(os.Getppid())
	p.line = newLine(conn, readPMIx)
	return p, nil
}

func (p *pmix) greet(conn net.Conn) error {
	if _, err := conn.Write(pmixHello(p.namespace, p.rank)); err != nil {
		return err
	}
	var answer [8]byte
	if _, err := io.ReadFull(conn, answer[:4]); err != nil {
		return err
	}
	if status := int32(be.Uint32(answer[:])); status != 0 {
		return fmt.Errorf("it refuses with status %d", status)
	}
	_, err := io.ReadFull(conn, answer[4:])
	p.index = be.Uint32(answer[4:])
	return err
}

func (p *pmix) frame(request items) []byte {
	return pmixFrame(p.index, pmixFirstTag+p.requests.Add(1), request)
}

// ask returns what follows the status in the reply.
func (p *pmix) ask(ctx context.Context, request items) ([]byte, error) {
	reply, err := p.call(ctx, p.frame(request))
	if err != nil {
		return nil, err
	}
	return pmixStatus(reply)
}

func (p *pmix) locate(ctx context.Context, opts Options) (venue, error) {
	return locateByStore(ctx, p, p.rank, p.size, opts)
}

func (*pmix) init(context.Context) error { return nil }

func (p *pmix) publish(ctx context.Context, key, value string) error {
	if value != "" {
		pair := items{}.item().text(key).unsigned(pmixString).text(value)
		request := command(pmixCommit).item().raw(pmixLocal).buffer(pair).item().raw(pmixRemote).buffer(pair)
		if _, err := p.ask(ctx, request); err != nil {
			return err
		}
	}
	_, err := p.ask(ctx, command(pmixFence).
		item().unsigned(1).item().text(p.namespace).unsigned(pmixAllRanks).
		item().unsigned(1).item().text("pmix.collect").unsigned(0).unsigned(pmixBool).raw(1))
	return err
}

func (p *pmix) get(ctx context.Context, rank int, key string) (string, error) {
	reply, err := p.ask(ctx, command(pmixGet).item().text(p.namespace).item().unsigned(uint64(rank)).item().unsigned(0).item().text(key))
	if err != nil {
		return "", err
	}
	return pmixValue(reply, key)
}

func (p *pmix) abort(status int) {
	p.hangUp(p.frame(command(pmixAbort).item().signed(status).item().text("the gompi job has failed").item().unsigned(0)))
}

func (p *pmix) finish() { p.hangUp(p.frame(command(pmixFinalize))) }
