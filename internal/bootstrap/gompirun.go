package bootstrap

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/auth"
)

// joinGompirun joins through the server that gompirun keeps on this host.
func joinGompirun(env environment) (Job, error) {
	rank, err := strconv.Atoi(env.get(rankVariable))
	if err != nil {
		return nil, fmt.Errorf("%s is set, but %s=%q is not a rank", controlVariable, rankVariable, env.get(rankVariable))
	}
	secret, err := hex.DecodeString(env.get(secretVariable))
	if err != nil || len(secret) == 0 {
		return nil, fmt.Errorf("%s is set, but %s is missing or damaged", controlVariable, secretVariable)
	}
	conn, err := DialOnHost(env.get(controlVariable), secret, rank)
	if err != nil {
		return nil, fmt.Errorf("connecting to the gompirun that %s names: %w", controlVariable, err)
	}
	admitSiblings(PeerProcess(conn))
	c, err := newClient(conn, Info{Rank: rank, Secret: secret, Launched: true}, lostGompirun)
	if err != nil {
		return nil, fmt.Errorf("joining gompirun's job: %w", err)
	}
	return c, nil
}

func lostGompirun(err error) Failure {
	return Failure{Rank: Launcher, Code: 1, Cause: "lost the connection to gompirun" + detail(err)}
}

// DialOnHost returns an authenticated connection to a listener of [ListenOnHost]. It
// tries again if the listener's queue is full, which a Unix socket reports instead of
// waiting, and if the server lost patience because the job was suspended.
func DialOnHost(address string, secret []byte, rank int) (net.Conn, error) {
	const pause, attempts = 20 * time.Millisecond, 250
	for attempt := 1; ; attempt++ {
		conn, err := net.Dial(controlNetwork, address)
		if err == nil {
			if err = auth.Dial(conn, secret, hello{rank: rank}.encode()); err == nil {
				return conn, nil
			}
			conn.Close()
		}
		if attempt == attempts || !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, auth.ErrInterrupted) {
			return nil, err
		}
		time.Sleep(pause)
	}
}
