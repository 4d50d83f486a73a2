package bootstrap

import (
	"bufio"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
)

// A client is the Job of a rank whose hub is behind a server. Its writes never
// wait for another rank, because the server always reads.
type client struct {
	*inbox
	info Info
	conn net.Conn
	// mourn names the failure that the end of the connection means.
	mourn func(err error) Failure

	exchange sync.Mutex
	cards    chan [][]byte // The answer to the one Exchange in progress.

	reporting sync.Mutex // Keeps the frames of a report together.

	writing sync.Mutex
	left    bool // Under writing: the last frame has been sent.

	// The reader sets each value before it closes the channel above it.
	failed  chan struct{}
	failure *Failure
	done    chan struct{}
	lost    error // Nil if the server acknowledged Leave.

	leave sync.Once
}

// newClient takes over an authenticated connection, and completes info from the
// server's welcome.
func newClient(conn net.Conn, info Info, mourn func(error) Failure) (*client, error) {
	c := &client{
		info: info, conn: conn, mourn: mourn,
		cards: make(chan [][]byte, 1), failed: make(chan struct{}), done: make(chan struct{}),
	}
	if err := c.readWelcome(); err != nil {
		conn.Close()
		return nil, err
	}
	feed := newFeed()
	c.inbox = newInbox(feed, info.Rank)
	go c.read(feed, c.info.Size)
	return c, nil
}

// readWelcome completes c.info.
func (c *client) readWelcome() error {
	f, err := readFrame(c.conn, 1)
	switch {
	case err != nil:
		return err
	case f.kind == kindRefusal:
		return errors.New(string(f.data))
	case f.kind != kindWelcome || !parseNumbers(f.data, &c.info.Size, &c.info.Hosts, &c.info.HostRanks, &c.info.HostCPUs, &c.info.CPUs):
		return f.unexpected()
	}
	return nil
}

// read takes the server's frames until it acknowledges Leave or is lost.
func (c *client) read(feed *link, size int) {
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
		f, err := readFrame(r, size)
		switch {
		case err != nil:
		case f.kind == kindLeave:
			return
		case f.kind == kindNotice:
			feed = feed.append(Event{From: f.rank, Notice: f.data})
		case f.kind == kindFailure:
			fail(f.failure())
		case f.kind == kindCard && f.rank == len(cards) && len(c.cards) == 0:
			if cards = append(cards, f.data); len(cards) == size {
				c.cards <- cards
				cards = nil
			}
		default:
			err = f.unexpected()
		}
		if err != nil {
			lost := c.mourn(err)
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
	_ = c.send(failureFrame(kindFailure, c.info.Rank, f)) // A lost launcher is itself a failure.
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
