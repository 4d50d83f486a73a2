package bootstrap

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"syscall"
)

// pmi speaks version 1 of the Process Management Interface, as Hydra's mpiexec
// and srun --mpi=pmi2 do. Requests and replies are lines of key=value words.
type pmi struct {
	*line
	rank, size int
	table      string // The name of the job's store.
}

func openPMI(env environment, rank, size int) (guide, error) {
	fd, err := env.number([]string{"PMI_FD"}, 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	// The original stays open, so that its number never names another file, but
	// is not passed on.
	copied, err := syscall.Dup(fd)
	if err != nil {
		return nil, fmt.Errorf("PMI_FD=%d, which a wrapper must leave open: %w", fd, err)
	}
	file := os.NewFile(uintptr(copied), "PMI_FD")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, fmt.Errorf("PMI_FD=%d, which a wrapper must leave open: %w", fd, err)
	}
	syscall.CloseOnExec(fd)
	admitSiblings(PeerProcess(conn))
	return &pmi{line: newLine(conn, readPMI), rank: rank, size: size}, nil
}

// readPMI fails on a line that is longer than the reader's buffer.
func readPMI(r *bufio.Reader) ([]byte, error) {
	reply, err := r.ReadSlice('\n')
	return bytes.Clone(reply), err
}

// parsePMI returns the words of a reply, if it reports success for command.
func parsePMI(reply []byte, command string) (map[string]string, error) {
	words := map[string]string{}
	for word := range strings.FieldsSeq(string(reply)) {
		key, value, _ := strings.Cut(word, "=")
		words[key] = value
	}
	// Hydra gives no rc in some replies. The rest of a reply may hold the secret.
	if rc := words["rc"]; words["cmd"] != command || rc != "" && rc != "0" {
		return nil, fmt.Errorf("the launcher answered %.40q with rc %.10q, where %s was due", words["cmd"], rc, command)
	}
	return words, nil
}

func (p *pmi) ask(ctx context.Context, answer, format string, args ...any) (map[string]string, error) {
	reply, err := p.call(ctx, fmt.Appendf(nil, format+"\n", args...))
	if err != nil {
		return nil, err
	}
	return parsePMI(reply, answer)
}

func (p *pmi) locate(ctx context.Context, opts Options) (venue, error) {
	return locateByStore(ctx, p, p.rank, p.size, opts)
}

func (p *pmi) init(ctx context.Context) error {
	if _, err := p.ask(ctx, "response_to_init", "cmd=init pmi_version=1 pmi_subversion=1"); err != nil {
		return err
	}
	words, err := p.ask(ctx, "my_kvsname", "cmd=get_my_kvsname")
	p.table = words["kvsname"]
	return err
}

func (p *pmi) publish(ctx context.Context, key, value string) error {
	if value != "" {
		if _, err := p.ask(ctx, "put_result", "cmd=put kvsname=%s key=%s-%d value=%s", p.table, key, p.rank, value); err != nil {
			return err
		}
	}
	_, err := p.ask(ctx, "barrier_out", "cmd=barrier_in")
	return err
}

func (p *pmi) get(ctx context.Context, rank int, key string) (string, error) {
	words, err := p.ask(ctx, "get_result", "cmd=get kvsname=%s key=%s-%d", p.table, key, rank)
	return words["value"], err
}

func (p *pmi) abort(status int) {
	_, _ = fmt.Fprintf(p.conn, "cmd=abort exitcode=%d\n", status) // It has no answer.
	p.conn.Close()
}

func (p *pmi) finish() { p.hangUp([]byte("cmd=finalize\n")) }
