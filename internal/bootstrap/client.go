package bootstrap

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/auth"
)

// A client is the Job of a rank that gompirun started. Its writes never wait
// for another rank, because the server always reads.
type client struct {
	*inbox
	info Info
	conn net.Conn

	exchange sync.Mutex
	cards    chan [][]byte // The answer to the one Exchange in progress.

	writing sync.Mutex
	left    bool // Under writing: the last frame has been sent.

	// The reader sets each value before it closes the channel above it.
	failed  chan struct{}
	failure *Failure
	done    chan struct{}
	lost    error // Nil if the server acknowledged Leave.

	leave sync.Once
}

// dial joins gompirun's job.
func dial(environ []string) (Job, error) {
	rank, err := strconv.Atoi(Getenv(environ, rankVariable))
	if err != nil {
		return nil, fmt.Errorf("%s is set, but %s=%q is not a rank", controlVariable, rankVariable, Getenv(environ, rankVariable))
	}
	secret, err := hex.DecodeString(Getenv(environ, secretVariable))
	if err != nil || len(secret) == 0 {
		return nil, fmt.Errorf("%s is set, but %s is missing or damaged", controlVariable, secretVariable)
	}
	conn, err := connect(Getenv(environ, controlVariable), secret, rank)
	if err != nil {
		return nil, fmt.Errorf("connecting to the gompirun that %s names: %w", controlVariable, err)
	}
	c := &client{
		info: Info{Rank: rank, Secret: secret, Hosts: 1, Launched: true}, conn: conn,
		cards: make(chan [][]byte, 1), failed: make(chan struct{}), done: make(chan struct{}),
	}
	if err := c.readWelcome(); err != nil {
		conn.Close()
		return nil, fmt.Errorf("joining gompirun's job: %w", err)
	}
	admitSiblings(conn)
	feed := newFeed()
	c.inbox = newInbox(feed, rank)
	go c.read(feed)
	return c, nil
}

// connect returns an authenticated connection. It tries again if the listener's
// queue is full, which a Unix socket reports instead of waiting, and if the
// server lost patience because the job was suspended.
func connect(address string, secret []byte, rank int) (net.Conn, error) {
	const pause, attempts = 20 * time.Millisecond, 250
	for attempt := 1; ; attempt++ {
		conn, err := net.Dial(controlNetwork, address)
		if err == nil {
			if err = auth.Dial(conn, secret, appendNumbers(nil, rank)); err == nil {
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

// readWelcome completes c.info.
func (c *client) readWelcome() error {
	f, err := readFrame(c.conn, 1)
	switch {
	case err != nil:
		return err
	case f.kind == kindRefusal:
		return errors.New(string(f.data))
	case f.kind != kindWelcome || !parseNumbers(f.data, &c.info.Size, &c.info.HostRanks, &c.info.HostCPUs, &c.info.CPUs):
		return f.unexpected()
	}
	return nil
}

// read takes the server's frames until it acknowledges Leave or is lost.
func (c *client) read(feed *link) {
	defer close(c.done)
	fail := func(f Failure) {
		if c.failure == nil {
			c.failure = &f
			feed = feed.append(f.event())
			close(c.failed)
		}
	}
	r := bufio.NewReaderSize(c.conn, batchSize)
	var cards [][]byte
	for {
		f, err := readFrame(r, c.info.Size)
		switch {
		case err != nil:
		case f.kind == kindLeave:
			return
		case f.kind == kindNotice:
			feed = feed.append(Event{From: f.rank, Notice: f.data})
		case f.kind == kindFailure:
			fail(f.failure())
		case f.kind == kindCard && f.rank == len(cards) && len(c.cards) == 0:
			if cards = append(cards, f.data); len(cards) == c.info.Size {
				c.cards <- cards
				cards = nil
			}
		default:
			err = f.unexpected()
		}
		if err != nil {
			lost := Failure{Rank: Launcher, Code: 1, Cause: "lost the connection to gompirun" + detail(err)}
			c.lost = &lost
			fail(lost)
			c.conn.Close()
			return
		}
	}
}

// detail describes why a connection ended, unless the other side just went away.
func detail(err error) string {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return ""
	}
	return ": " + err.Error()
}

// send returns once the kernel has the frame, so that it outlives the process.
func (c *client) send(f frame) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.left {
		return ErrLeft
	}
	c.left = f.kind == kindLeave
	if _, err := c.conn.Write(f.appendTo(nil)); err != nil {
		<-c.done // The reader meets the same end, and names it.
		return c.lost
	}
	return nil
}

func (c *client) Info() Info { return c.info }

func (c *client) Exchange(card []byte) ([][]byte, error) {
	if err := checkPayload(card); err != nil {
		return nil, err
	}
	c.exchange.Lock()
	defer c.exchange.Unlock()
	if closed(c.failed) {
		return nil, c.failure
	}
	if err := c.send(frame{kind: kindCard, data: card}); err != nil {
		return nil, err
	}
	select {
	case cards := <-c.cards:
		return cards, nil
	case <-c.failed:
	case <-c.done:
	}
	if closed(c.failed) {
		return nil, c.failure
	}
	return nil, ErrLeft
}

func (c *client) Broadcast(notice []byte) error {
	if err := checkPayload(notice); err != nil {
		return err
	}
	return c.send(frame{kind: kindNotice, data: notice})
}

func (c *client) Fail(f Failure) {
	if f.Rank < Launcher || f.Rank >= c.info.Size {
		f.Rank = c.info.Rank
	}
	if f.Code != int(int32(f.Code)) {
		f.Code = 1
	}
	_ = c.send(eventFrame(f.event())) // A lost launcher is itself a failure.
}

func (c *client) Leave() error {
	c.leave.Do(func() {
		_ = c.send(frame{kind: kindLeave}) // The reader reports the outcome.
		<-c.done
		c.conn.Close()
		c.close()
	})
	return c.lost
}
